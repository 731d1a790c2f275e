/* One rank publishes a name; every rank finds it, and none does once it is withdrawn. */
#include "check.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  char port[MPI_MAX_PORT_NAME] = "somewhere", found[MPI_MAX_PORT_NAME] = "";
  int is_publisher = rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1;

  if (is_publisher) CHECK(MPI_Publish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(MPI_Lookup_name("service", MPI_INFO_NULL, found) == MPI_SUCCESS && strcmp(found, port) == 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_publisher) CHECK(MPI_Unpublish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(MPI_Lookup_name("service", MPI_INFO_NULL, found) != MPI_SUCCESS);

  succeed(MPI_COMM_WORLD);
  return MPI_Finalize();
}
