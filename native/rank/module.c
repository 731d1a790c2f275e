// The system calls that a rank needs and Node lacks: a blocking send or receive has to make progress on
// every link, connecting included, while the event loop stands still. src/rank/system.ts has the types.
#include "binding.h"

void export_events(napi_env env, napi_value exports);
void export_sockets(napi_env env, napi_value exports);
void export_memory(napi_env env, napi_value exports);

NAPI_MODULE_INIT() {
  export_events(env, exports);
  export_sockets(env, exports);
  export_memory(env, exports);
  return exports;
}
