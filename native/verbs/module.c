// A thin binding of libibverbs and librdmacm. Every event is acknowledged before it is handed over, so
// destroying something never blocks.
#include "verbs.h"

NAPI_MODULE_INIT() {
  export_devices(env, exports);
  export_queue_pairs(env, exports);
  export_work(env, exports);
  export_cm(env, exports);
  return exports;
}
