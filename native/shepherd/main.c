// shepherd run NAME [SETTING=VALUE...] -- NODE ARGS...  be the command NAME, and run Node behind it: see front.c
// shepherd limit SOFT_LIMITS... COMMAND...              become COMMAND, under these limits
#include "shepherd.h"
#include <sys/auxv.h>

static int run_under_limits(char **words) {
  uint64_t soft_limits[LIMIT_COUNT];
  for (int index = 0; index < LIMIT_COUNT; index++) soft_limits[index] = strtoull(*words++, NULL, 10);
  set_soft_limits(soft_limits);
  execv(*words, words);
  perror(*words);
  return 126;
}

int main(int argc, char **argv) {
  if (argc > 2 + LIMIT_COUNT && !strcmp(argv[1], "limit")) return run_under_limits(argv + 2);
  if (argc < 5 || strcmp(argv[1], "run")) {
    fputs("shepherd: only orte-ts runs this\n", stderr);
    return 2;
  }
  // Where we could not be linked statically, the caller's libraries are in us already.
  bool is_dynamic = getauxval(AT_BASE) != 0;
  if (hide_variables() && is_dynamic) execv(argv[0], argv);
  title_init(argc, argv);
  char name[32];
  snprintf(name, sizeof name, "%s", argv[2]);
  return run_front(name, argv + 3);
}
