/* sessions SIZE COUNT: in each session, communicators over the even and the odd ranks, then over all. */
#include "check.h"

static void check_group(MPI_Group group, const char *tag, int size, int is_last) {
  MPI_Comm comm;
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  check_traffic(comm, size);
  if (is_last) succeed(comm);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  int size = atoi(argv[1]), count = atoi(argv[2]), rank;
  for (int round = 0; round < count; round++) {
    MPI_Session session;
    MPI_Group world, half;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    int range[][3] = {{rank % 2, size - 1, 2}};
    MPI_Group_range_incl(world, 1, range, &half);
    check_group(half, rank % 2 ? "odd" : "even", (size + 1 - rank % 2) / 2, 0);
    check_group(world, "all", size, round == count - 1);
    MPI_Session_finalize(&session);
  }
  return 0;
}
