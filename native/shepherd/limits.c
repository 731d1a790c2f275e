// The caller's resource limits are meant for the ranks. Node gets what it needs, or the limit is named.
#include "shepherd.h"
#include <sys/wait.h>

#define RESOURCE_OF(NAME, name) RLIMIT_##NAME,
#define NAME_OF(NAME, name) #name,
static const int RESOURCES[] = {EACH_LIMIT(RESOURCE_OF)};
static const char *const NAMES[] = {EACH_LIMIT(NAME_OF)};

#define KIB 1024
// Threads get stacks of the size of this limit, so a huge one does as much harm as a tiny one.
#define NODE_STACK (8192 * KIB)
// Node's threads, the thread pool's, and the shepherds.
#define TASKS_NEEDED 24

// Node gets the hard limit of each. Below `least` units it aborts at its start, or under a busy job's output.
static const struct need {
  int resource;
  rlim_t least, unit;
  const char *what;
} NEEDS[] = {
    {RLIMIT_AS, 1000000, KIB, "address space (ulimit -v)"},
    {RLIMIT_DATA, 250000, KIB, "data (ulimit -d)"},
    {RLIMIT_CPU, 0, 1, "CPU time (ulimit -t)"},
    {RLIMIT_STACK, 256, KIB, "the stack (ulimit -s)"},
    {RLIMIT_FSIZE, 1, KIB, "file size (ulimit -f)"},
    {RLIMIT_NOFILE, 40, 1, "open files (ulimit -n)"},
    {RLIMIT_NPROC, 0, 1, "processes and threads (ulimit -u)"},
};
// A process is killed for passing one of the first few.
#define FATAL_NEEDS 3

void name_fatal_limits(struct buffer *report) {
  for (const struct need *need = NEEDS; need < NEEDS + FATAL_NEEDS; need++) {
    struct rlimit limit;
    getrlimit(need->resource, &limit);
    if (limit.rlim_max == RLIM_INFINITY) continue;
    buffer_print(report, "  the hard limit on %s is %llu\n", need->what, (unsigned long long)(limit.rlim_max / need->unit));
  }
}

// The soft limits as a JSON object, in which -1 is unlimited.
void describe_limits(struct buffer *json) {
  for (size_t index = 0; index < LIMIT_COUNT; index++) {
    struct rlimit limit;
    getrlimit(RESOURCES[index], &limit);
    buffer_print(json, "%c\"%s\":%lld", index ? ',' : '{', NAMES[index], (long long)limit.rlim_cur);
  }
  buffer_print(json, "}");
}

// Each is kept within its hard limit.
void set_soft_limits(const uint64_t soft_limits[LIMIT_COUNT]) {
  for (size_t index = 0; index < LIMIT_COUNT; index++) {
    struct rlimit limit;
    getrlimit(RESOURCES[index], &limit);
    rlim_t wanted = soft_limits[index] < limit.rlim_max ? soft_limits[index] : limit.rlim_max;
    if (wanted == limit.rlim_cur) continue;
    limit.rlim_cur = wanted;
    setrlimit(RESOURCES[index], &limit);
  }
}

// The limit counts all of the user's threads on the host, so only a trial can tell how many are left.
static bool has_room_for_tasks(rlim_t limit) {
  unsigned long host_tasks = 0;
  FILE *load = limit == RLIM_INFINITY ? NULL : fopen("/proc/loadavg", "re");
  if (!load) return true;
  (void)!fscanf(load, "%*s %*s %*s %*u/%lu", &host_tasks);
  fclose(load);
  if (host_tasks + TASKS_NEEDED < limit) return true;

  pid_t trials[TASKS_NEEDED];
  int count = 0;
  for (; count < TASKS_NEEDED; count++) {
    trials[count] = fork();
    if (trials[count] == 0) _exit(0);
    if (trials[count] < 0) break;
  }
  for (int index = 0; index < count; index++) waitpid(trials[index], NULL, 0);
  return count == TASKS_NEEDED;
}

static _Noreturn void advise(void) {
  fputs("  raise it; to limit the ranks alone, lower only the soft limit (ulimit -S)\n", stderr);
  _exit(1);
}

void make_room_for_node(const char *name) {
  struct rlimit limit;
  for (const struct need *need = NEEDS; need < NEEDS + COUNT_OF(NEEDS); need++) {
    getrlimit(need->resource, &limit);
    if (limit.rlim_max / need->unit < need->least) {
      fprintf(stderr, "%s: the hard limit on %s is %llu, and orte-ts needs %llu\n", name, need->what,
              (unsigned long long)(limit.rlim_max / need->unit), (unsigned long long)need->least);
      advise();
    }
    limit.rlim_cur = need->resource == RLIMIT_STACK && limit.rlim_max > NODE_STACK ? NODE_STACK : limit.rlim_max;
    setrlimit(need->resource, &limit);
  }
  getrlimit(RLIMIT_NPROC, &limit);
  if (has_room_for_tasks(limit.rlim_max)) return;
  fprintf(stderr, "%s: the hard limit on processes and threads (ulimit -u) is %llu, and orte-ts needs %d more\n", name,
          (unsigned long long)limit.rlim_max, TASKS_NEEDED);
  advise();
}
