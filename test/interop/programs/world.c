/* world SIZE [APPNUM [UNIVERSE]]: the world's size and traffic, and which ranks share a host. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int size = atoi(argv[1]), rank = rank_in(MPI_COMM_WORLD), neighbours = 0;
  check_traffic(MPI_COMM_WORLD, size);
  if (argc > 2) CHECK(attribute(MPI_APPNUM) == atoi(argv[2]));
  if (argc > 3) CHECK(attribute(MPI_UNIVERSE_SIZE) == atoi(argv[3]));

  char host[NAME_BYTES] = "", hosts[size][NAME_BYTES];
  gethostname(host, sizeof host - 1);
  MPI_Allgather(host, NAME_BYTES, MPI_CHAR, hosts, NAME_BYTES, MPI_CHAR, MPI_COMM_WORLD);
  for (int peer = 0; peer < size; peer++) neighbours += strcmp(host, hosts[peer]) == 0;
  MPI_Comm shared;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &shared);
  check_traffic(shared, neighbours);
  MPI_Comm_free(&shared);

  succeed(MPI_COMM_WORLD);
  return MPI_Finalize();
}
