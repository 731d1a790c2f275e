/* pmi2 SIZE PER_HOST: Slurm's PMI-2 client library, with no MPI on top. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) ((call) == PMI2_SUCCESS ? (void)0 : fail(#call))
#define SAME(a, b) (strcmp(a, b) == 0 ? (void)0 : fail(#a " is not " #b))

static void fail(const char *what) { PMI2_Abort(1, what); }

int main(int argc, char **argv) {
  int spawned, size, rank, app, found, length;
  char job[256], key[64], expected[64], value[PMI2_MAX_VALLEN];
  OK(PMI2_Init(&spawned, &size, &rank, &app));
  if (argc != 3 || size != atoi(argv[1]) || spawned || app != 0) fail("wrong size or app");
  int per_host = atoi(argv[2]);
  OK(PMI2_Job_GetId(job, sizeof job));

  OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
  sprintf(expected, "(vector,(0,%d,%d))", size / per_host, per_host);
  SAME(value, expected);

  sprintf(expected, "from %d", rank - rank % per_host);
  if (rank % per_host == 0) OK(PMI2_Info_PutNodeAttr("leader", expected));
  OK(PMI2_Info_GetNodeAttr("leader", value, sizeof value, &found, 1));
  SAME(value, expected);

  sprintf(key, "key-%d", rank);
  sprintf(value, "a=b;c %d;", rank);
  OK(PMI2_KVS_Put(key, value));
  if (rank == 0) OK(PMI2_Nameserv_publish("service", NULL, "somewhere"));
  OK(PMI2_KVS_Fence());
  for (int peer = 0; peer < size; peer++) {
    sprintf(key, "key-%d", peer);
    sprintf(expected, "a=b;c %d;", peer);
    OK(PMI2_KVS_Get(job, peer, key, value, sizeof value, &length));
    SAME(value, expected);
  }
  OK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
  SAME(value, "somewhere");

  OK(PMI2_KVS_Fence());
  if (rank == 0) puts("ok");
  return PMI2_Finalize();
}
