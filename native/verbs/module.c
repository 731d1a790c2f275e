#include "../rank/binding.h"
NAPI_MODULE_INIT() { (void)env; return exports; }
