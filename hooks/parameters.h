// Takes apart the parameter lists of calls.def and libc.def.
#pragma once

// EACH(F, (a, b), (c, d)) gives F(a, b), F(c, d). EACH_JOINED leaves the commas out.
#define EACH(F, ...) EACH_WITH(COMMA, F, __VA_ARGS__)
#define EACH_JOINED(F, ...) EACH_WITH(UNWRAP, F, __VA_ARGS__)
#define COMMA() ,

#define EACH_WITH(S, F, ...) \
    THIRTEENTH(__VA_ARGS__, E12, E11, E10, E9, E8, E7, E6, E5, E4, E3, E2, E1, )(S, F, __VA_ARGS__)
#define THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, chosen, ...) chosen
#define E1(S, F, pair) F pair
#define E2(S, F, pair, ...) F pair S() E1(S, F, __VA_ARGS__)
#define E3(S, F, pair, ...) F pair S() E2(S, F, __VA_ARGS__)
#define E4(S, F, pair, ...) F pair S() E3(S, F, __VA_ARGS__)
#define E5(S, F, pair, ...) F pair S() E4(S, F, __VA_ARGS__)
#define E6(S, F, pair, ...) F pair S() E5(S, F, __VA_ARGS__)
#define E7(S, F, pair, ...) F pair S() E6(S, F, __VA_ARGS__)
#define E8(S, F, pair, ...) F pair S() E7(S, F, __VA_ARGS__)
#define E9(S, F, pair, ...) F pair S() E8(S, F, __VA_ARGS__)
#define E10(S, F, pair, ...) F pair S() E9(S, F, __VA_ARGS__)
#define E11(S, F, pair, ...) F pair S() E10(S, F, __VA_ARGS__)
#define E12(S, F, pair, ...) F pair S() E11(S, F, __VA_ARGS__)

// NUMBERED(F, a, b) gives F(a, 0), F(b, 1).
#define NUMBERED(F, ...) EIGHTH(__VA_ARGS__, N7, N6, N5, N4, N3, N2, N1, )(F, __VA_ARGS__)
#define EIGHTH(a, b, c, d, e, f, g, chosen, ...) chosen
#define N1(F, a) F(a, 0)
#define N2(F, a, b) N1(F, a), F(b, 1)
#define N3(F, a, b, c) N2(F, a, b), F(c, 2)
#define N4(F, a, b, c, d) N3(F, a, b, c), F(d, 3)
#define N5(F, a, b, c, d, e) N4(F, a, b, c, d), F(e, 4)
#define N6(F, a, b, c, d, e, f) N5(F, a, b, c, d, e), F(f, 5)
#define N7(F, a, b, c, d, e, f, g) N6(F, a, b, c, d, e, f), F(g, 6)

#define UNWRAP(...) __VA_ARGS__
#define DECLARED(type, name) type name
#define PASSED(type, name) name
