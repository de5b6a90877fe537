// What a C++ function's symbol says about its parameters; names.c implements it. Keeps no state. It may run in a signal
// handler, and needs as much stack as name_demangle.
#pragma once

enum parameter_kind { PARAMETER_UNKNOWN, PARAMETER_NUMBER, PARAMETER_POINTER };

// Unknown for a C name, and for a structure. `symbol` may be NULL.
enum parameter_kind parameter_kind(const char *symbol, unsigned index);
