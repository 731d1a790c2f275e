/* pmix SIZE PER_HOST: the exchange, through the PMIx client library. */
#include "exchange.h"
#include <pmix.h>

static pmix_proc_t self;

static void barrier(void) { PMIx_Fence(NULL, 0, NULL, 0); }

static void put_and_share(int rank, const char *address) {
  (void)rank;
  pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *)address};
  pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
  PMIx_Put(PMIX_GLOBAL, "address", &value);
  PMIx_Commit();
  PMIx_Fence(NULL, 0, &collect, 1);
}

static int has_address(int rank, const char *address) {
  pmix_proc_t peer = self;
  pmix_value_t *value;
  peer.rank = rank;
  return PMIx_Get(&peer, "address", NULL, 0, &value) == PMIX_SUCCESS && !strcmp(value->data.string, address);
}

int main(int argc, char **argv) {
  if (argc != 3 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 2;
  time_exchange(self.rank, atoi(argv[1]), atoi(argv[2]));
  return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
