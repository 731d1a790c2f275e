// The arithmetic of allreduce, with JavaScript's results. JavaScript has no vector instructions, and a loop
// there gets fifty times slower once it has seen five types of array.
#include "binding.h"
#include <math.h>

// At -O2, clang vectorizes a loop of unknown length but gcc does not.
#ifndef __clang__
#pragma GCC optimize("O3")
#endif

/** In the order of REDUCTIONS in src/rank/collectives/reductions.ts. */
enum { SUM, PROD, MIN, MAX };

#define EACH(Type, result)                                      \
  for (size_t index = 0; index < count; index++) {              \
    Type a = ((Type *)into)[index], b = ((Type *)other)[index]; \
    ((Type *)into)[index] = result;                             \
  }

#define FOLD(Type, sum, product, min, max)                                       \
  char *other = range(env, arg[2], 0, count * sizeof(Type));                     \
  if (!other) return outcome(env, -1);                                           \
  switch (reduction) {                                                           \
    case SUM: EACH(Type, sum) break;                                             \
    case PROD: EACH(Type, product) break;                                        \
    case MIN: EACH(Type, min) break;                                             \
    case MAX: EACH(Type, max) break;                                             \
  }                                                                              \
  return number(env, 0)

/** Unsigned arithmetic wraps, where signed would be undefined. */
#define INTEGERS(Type) FOLD(Type, (uint64_t)a + b, (uint64_t)a * b, a < b ? a : b, a > b ? a : b)

/** As in Math.min and Math.max, NaN wins from either side, and -0 is below +0. */
#define BELOW(a, b) ((a < b) | ((a == b) & (copysign(1, a) < 0)))
#define FLOATS(Type) FOLD(Type, a + b, a * b, (a != a) | BELOW(a, b) ? a : b, (a != a) | BELOW(b, a) ? a : b)

FUNCTION(fold, 3) {
  int reduction = INT(0);
  napi_typedarray_type type = -1;
  size_t count = 0;
  void *into = NULL;
  napi_get_typedarray_info(env, arg[1], &type, &count, &into, NULL, NULL);
  switch (type) {
    case napi_int8_array: { INTEGERS(int8_t); }
    case napi_uint8_array: { INTEGERS(uint8_t); }
    case napi_int16_array: { INTEGERS(int16_t); }
    case napi_uint16_array: { INTEGERS(uint16_t); }
    case napi_int32_array: { INTEGERS(int32_t); }
    case napi_uint32_array: { INTEGERS(uint32_t); }
    case napi_bigint64_array: { INTEGERS(int64_t); }
    case napi_biguint64_array: { INTEGERS(uint64_t); }
    case napi_float32_array: { FLOATS(float); }
    case napi_float64_array: { FLOATS(double); }
    default: return number(env, -EINVAL);
  }
}

void export_fold(napi_env env, napi_value exports) { EXPORT(fold); }
