// pair server|client name|FILE [die]: two jobs find each other by a published name or through a file, and talk.
// With "die", the client dies once it is connected.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void announce(const char *where, const char *port) {
  if (!strcmp(where, "name")) {
    MPI_Publish_name("pair", MPI_INFO_NULL, port);
    return;
  }
  FILE *file = fopen(where, "w");
  fputs(port, file);
  fclose(file);
}

static void find(const char *where, char *port) {
  if (!strcmp(where, "name")) MPI_Lookup_name("pair", MPI_INFO_NULL, port);
  else if (!fgets(port, MPI_MAX_PORT_NAME, fopen(where, "r"))) MPI_Abort(MPI_COMM_WORLD, 2);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  char port[MPI_MAX_PORT_NAME] = "";
  int is_server = !strcmp(argv[1], "server"), rank, theirs;
  MPI_Comm other;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (is_server && rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    announce(argv[2], port);
    puts("listening");
    fflush(stdout);
  }
  if (!is_server && rank == 0) find(argv[2], port);
  if (is_server) MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  else MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  if (argc > 3) raise(SIGKILL);

  int ours = (is_server ? 10 : 100) + rank;
  MPI_Allreduce(&ours, &theirs, 1, MPI_INT, MPI_SUM, other);
  if (rank == 0) printf("got %d\n", theirs);
  MPI_Comm_disconnect(&other);
  MPI_Finalize();
  return 0;
}
