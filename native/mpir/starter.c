// mpirun-mpir: runs mpirun, and shows a debugger its ranks through the MPIR process acquisition interface.
// A debugger finds these symbols by name and reads their types, so this is built with -g and is not optimized.
// src/cli/terminal/held-ranks.ts is the other side.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  char *host_name;
  char *executable_name;
  int pid;
} MPIR_PROCDESC;

enum { MPIR_NULL, MPIR_DEBUG_SPAWNED };

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
// That these exist says: we are not a rank ourselves, and a debugger need not attach to every rank.
int MPIR_i_am_starter = 1;
int MPIR_partial_attach_ok = 1;

__attribute__((noinline)) void MPIR_Breakpoint(void) { __asm__ volatile(""); }

static const int PASSED_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
static pid_t mpirun;

static _Noreturn void fail(const char *what) {
  fprintf(stderr, "mpirun-mpir: %s: %s\n", what, strerror(errno));
  exit(1);
}

// What the terminal sends has reached mpirun too.
static void pass_signal(int number, siginfo_t *info, void *context) {
  (void)context;
  if (info->si_code != SI_KERNEL && mpirun > 1) kill(mpirun, number);
}

static _Noreturn void become_mpirun(int link, int argc, char **argv) {
  char own[PATH_MAX] = "", *path, *fd;
  char **words = calloc((size_t)argc + 3, sizeof *words);
  if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) fail("/proc/self/exe");
  *strrchr(own, '/') = '\0';
  if (!words || asprintf(&path, "%s/../bin/mpirun", own) < 0 || asprintf(&fd, "%d", link) < 0) fail("no memory");
  words[0] = path;
  words[1] = "--mpir-fd";
  words[2] = fd;
  memcpy(words + 3, argv + 1, (size_t)(argc - 1) * sizeof *words);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execv(path, words);
  fail(path);
}

// NULL once mpirun has gone.
static char *read_field(FILE *link) {
  char *field = NULL;
  size_t size = 0;
  return getdelim(&field, &size, '\0', link) > 0 ? field : NULL;
}

static bool read_table(FILE *link) {
  char *count = read_field(link);
  int size = count ? atoi(count) : 0;
  MPIR_PROCDESC *table = calloc((size_t)size + 1, sizeof *table);
  for (int rank = 0; table && rank < size; rank++) {
    table[rank].host_name = read_field(link);
    table[rank].executable_name = read_field(link);
    char *pid = read_field(link);
    if (!pid) return false;
    table[rank].pid = atoi(pid);
  }
  if (!count || !table) return false;
  MPIR_proctable = table;
  MPIR_proctable_size = size;
  return true;
}

int main(int argc, char **argv) {
  int ends[2], status;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || (mpirun = fork()) < 0) fail("cannot start mpirun");
  if (mpirun == 0) {
    close(ends[0]);
    become_mpirun(ends[1], argc, argv);
  }
  close(ends[1]);
  struct sigaction action = {.sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  for (size_t index = 0; index < sizeof PASSED_SIGNALS / sizeof *PASSED_SIGNALS; index++)
    sigaction(PASSED_SIGNALS[index], &action, NULL);

  // Each attempt of the job has a table. Its ranks wait in MPI_Init until the debugger has let us go on.
  for (FILE *link = fdopen(ends[0], "r"); link && read_table(link);) {
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    MPIR_Breakpoint();
    send(ends[0], "", 1, MSG_NOSIGNAL);
  }
  if (waitpid(mpirun, &status, 0) < 0) fail("cannot wait for mpirun");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
