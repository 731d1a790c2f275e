/* The odd ranks connect to the even ones, twice through the same port. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = rank_in(MPI_COMM_WORLD), is_client = rank % 2;
  /* Over UCX, MPICH's ports are longer than its own MPI_MAX_PORT_NAME. */
  char port[4096] = "";
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "port_name_size", "4096");
  MPI_Comm half, other, all;
  MPI_Comm_split(MPI_COMM_WORLD, is_client, rank, &half);
  if (rank == 0) MPI_Open_port(info, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);

  for (int round = 0; round < 2; round++) {
    if (is_client) MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &other);
    else MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &other);
    MPI_Intercomm_merge(other, is_client, &all);
    check_traffic(all, size_of(MPI_COMM_WORLD));
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
  }

  if (rank == 0) MPI_Close_port(port);
  MPI_Comm_free(&half);
  MPI_Info_free(&info);
  succeed(MPI_COMM_WORLD);
  return MPI_Finalize();
}
