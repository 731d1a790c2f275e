// shepherd run [NAME=VALUE] DAEMON...  start a daemon, and serve it; our address is in ORTE_SHEPHERD
// shepherd serve [LIMIT]               serve our parent until stdin ends, and print our address;
//                                      LIMIT is the ranks' ulimit -n
// shepherd tie COMMAND...              become COMMAND, which is killed when our parent ends
#include "shepherd.h"
#include <stdio.h>
#include <sys/prctl.h>

static _Noreturn void fail(const char *what) {
  fprintf(stderr, "shepherd: %s: %s\n", what, strerror(errno));
  _exit(errno == ENOENT ? 127 : 126);
}

// A blocked signal cannot end us, and unlike an ignored one it does not pass to the ranks.
static void block_signals(sigset_t *previous) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, previous);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  pid_t parent = getppid();
  if (argc > 2 && !strcmp(mode, "tie")) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) return 1;
    execvp(argv[2], argv + 2);
    fail(argv[2]);
  }
  bool starts_daemon = argc > 2 && !strcmp(mode, "run");
  if (!starts_daemon && strcmp(mode, "serve")) return fputs("shepherd: only orte-ts runs this\n", stderr), 2;

  char name[108];
  sigset_t mask;
  int listener = root_listen(name);
  if (listener < 0) fail("cannot open a local socket");
  block_signals(&mask);
  getrlimit(RLIMIT_NOFILE, &rank_descriptor_limit);
  if (!starts_daemon) {
    if (argc > 2 && atol(argv[2]) > 0) rank_descriptor_limit.rlim_cur = (rlim_t)atol(argv[2]);
    if (write(STDOUT_FILENO, name, strlen(name)) < 0) return 1;
    return root_serve(listener, parent, STDIN_FILENO);
  }

  // The daemon's link, if it is a pipe to sshd.
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 19);
  setenv("ORTE_SHEPHERD", name, 1);
  pid_t daemon = fork();
  if (daemon < 0) fail("cannot fork");
  if (daemon > 0) return root_serve(listener, daemon, -1);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  char **command = argv + 2;
  if (command[1] && **command != '/' && strchr(*command, '=')) putenv(*command++);
  execvp(*command, command);
  fail(*command);
}
