/*
 * spawn any COUNT [TIMES]   children take free slots, and merge with their parents
 * spawn placed HOST HOST    two programs, each with its own host, directory and variables
 * spawn missing             a spawn that fails is an error for the caller, and the job goes on
 */
#include "check.h"

static void meet(MPI_Comm other, int is_child) {
  int remote;
  MPI_Comm all;
  MPI_Comm_remote_size(other, &remote);
  MPI_Intercomm_merge(other, is_child, &all);
  check_traffic(all, size_of(MPI_COMM_WORLD) + remote);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&other);
}

/* The arguments are what the child must find: its app number, host and directory. */
static void check_place(char **argv) {
  char host[NAME_BYTES] = "", directory[NAME_BYTES];
  gethostname(host, sizeof host - 1);
  CHECK(attribute(MPI_APPNUM) == atoi(argv[1]));
  CHECK(strcmp(host, argv[2]) == 0);
  CHECK(getcwd(directory, sizeof directory) && strcmp(directory, argv[3]) == 0);
  CHECK(getenv("FIRST") && strcmp(getenv("FIRST"), "one") == 0);
  CHECK(getenv("SECOND") && strcmp(getenv("SECOND"), "two words") == 0);
}

static MPI_Comm spawn_placed(char *program, char **hosts) {
  char *programs[] = {program, program};
  char *first[] = {"0", hosts[0], "/usr", NULL}, *second[] = {"1", hosts[1], "/etc", NULL};
  char **arguments[] = {first, second};
  int counts[] = {2, 1};
  MPI_Info infos[2];
  for (int app = 0; app < 2; app++) {
    MPI_Info_create(&infos[app]);
    MPI_Info_set(infos[app], "host", arguments[app][1]);
    MPI_Info_set(infos[app], "wdir", arguments[app][2]);
    MPI_Info_set(infos[app], "env", "FIRST=one\nSECOND=two words");
  }
  MPI_Comm children;
  MPI_Comm_spawn_multiple(2, programs, arguments, counts, infos, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  for (int app = 0; app < 2; app++) MPI_Info_free(&infos[app]);
  return children;
}

static int spawn(char *program, int count, MPI_Comm *children) {
  int codes[count];
  return MPI_Comm_spawn(program, MPI_ARGV_NULL, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, codes);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) {
    if (argc > 1) check_place(argv);
    meet(other, 1);
    return MPI_Finalize();
  }

  CHECK(argc > 1);
  if (strcmp(argv[1], "placed") == 0) {
    meet(spawn_placed(argv[0], argv + 2), 0);
  } else if (strcmp(argv[1], "missing") == 0) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(spawn("/no/such/program", 1, &other) != MPI_SUCCESS);
  } else {
    for (int times = argc > 3 ? atoi(argv[3]) : 1; times > 0; times--) {
      spawn(argv[0], atoi(argv[2]), &other);
      meet(other, 0);
    }
  }
  succeed(MPI_COMM_WORLD);
  return MPI_Finalize();
}
