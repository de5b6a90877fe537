// NVIDIA's Sanitizer API cannot patch a tensor copy that stores, which is how cuBLAS writes a product on recent GPUs.
// But a product writes the whole of its result. So if such a kernel has written nothing that could be seen, and has
// read from all but one of the tensors whose maps it was given, then it has written that one.
#pragma once

#include "shim/guard/hindsight.h"

// Sets `stores`, by the index of a kernel among the actors, to the tensor that it must have written. Returns whether
// some other kernel may have stored to a tensor unseen. Called without the guard's lock.
bool guard_infer_stores(const struct history *history, const struct footprints *tables, size_t table_count,
                        const struct shape **stores);
