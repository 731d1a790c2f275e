/* pmix HOSTS: a bare PMIx client. Two or more ranks were dealt round HOSTS, a list of two names. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check-macro.h"

static pmix_proc_t self;

static pmix_value_t *get(pmix_rank_t rank, const char *key, pmix_info_t *directive) {
  pmix_proc_t proc = self;
  proc.rank = rank;
  pmix_value_t *value = NULL;
  if (PMIx_Get(&proc, key, directive, directive != NULL, &value) == PMIX_SUCCESS) return value;
  fprintf(stderr, "rank %u found no %s of rank %u\n", self.rank, key, rank);
  exit(1);
}

static void commit(const char *key, uint32_t number) {
  pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = number};
  CHECK(PMIx_Put(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS);
  CHECK(PMIx_Commit() == PMIX_SUCCESS);
}

static pmix_info_t seconds(int count) {
  pmix_info_t info = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = count}};
  return info;
}

static void check_job(const char *hosts) {
  uint32_t size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL)->data.uint32;
  CHECK(strcmp(get(PMIX_RANK_WILDCARD, PMIX_MAPBY, NULL)->data.string, "BYNODE") == 0);
  CHECK(get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PROCS, NULL)->data.darray->size == size / 2);
  for (pmix_rank_t rank = 0; rank < size; rank++)
    CHECK(get(rank, PMIX_LOCAL_RANK, NULL)->data.uint16 == rank / 2);

  char *nodes;
  CHECK(PMIx_Resolve_nodes(self.nspace, &nodes) == PMIX_SUCCESS);
  CHECK(strcmp(nodes, hosts) == 0);
  pmix_proc_t *peers;
  size_t count;
  CHECK(PMIx_Resolve_peers(strchr(hosts, ',') + 1, self.nspace, &peers, &count) == PMIX_SUCCESS);
  CHECK(count == size / 2 && peers[0].rank == 1);
}

static void check_query(void) {
  char *keys[] = {PMIX_QUERY_NAMESPACES, PMIX_QUERY_NUM_PSETS, NULL};
  pmix_query_t query = {.keys = keys};
  pmix_info_t *answers;
  size_t count;
  CHECK(PMIx_Query_info(&query, 1, &answers, &count) == PMIX_SUCCESS);
  CHECK(count == 2);
  CHECK(strcmp(answers[0].value.data.string, self.nspace) == 0);
  CHECK(answers[1].value.data.size == 0);
}

static void check_late_commit(void) {
  commit("early", 1);
  pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
  CHECK(PMIx_Fence(NULL, 0, &collect, 1) == PMIX_SUCCESS);
  if (self.rank == 0) {
    usleep(200000);
    commit("late", 2);
    return;
  }
  pmix_info_t patience = seconds(60);
  CHECK(get(0, "late", &patience)->data.uint32 == 2);
}

/* The others stay away until rank 0 has timed out. Its next fence then completes with their first. */
static void check_fence_timeout(void) {
  pmix_info_t limit = seconds(self.rank == 0 ? 1 : 60);
  if (self.rank == 0) {
    CHECK(PMIx_Fence(NULL, 0, &limit, 1) == PMIX_ERR_TIMEOUT);
    commit("timed out", 1);
  } else {
    get(0, "timed out", &limit);
  }
  CHECK(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  CHECK(PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
  check_job(argv[1]);
  check_query();
  check_late_commit();
  check_fence_timeout();
  if (self.rank == 0) puts("ok");
  return PMIx_Finalize(NULL, 0);
}
