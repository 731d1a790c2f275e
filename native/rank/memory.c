// Memory that two ranks on one host can both reach.
#include "binding.h"
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

FUNCTION(memoryCreate, 1) {
  int fd = memfd_create("orte-ts", MFD_CLOEXEC);
  if (fd < 0 || fchmod(fd, 0600) < 0 || ftruncate(fd, INT(0)) < 0) return give_up(env, fd);
  return number(env, fd);
}

static void unmap(napi_env env __attribute__((unused)), void *data, void *size) { munmap(data, (size_t)size); }

FUNCTION(memoryMap, 1) {
  struct stat file;
  napi_value result;
  if (fstat(INT(0), &file) < 0) return outcome(env, -1);
  void *data = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, INT(0), 0);
  if (data == MAP_FAILED) return outcome(env, -1);
  napi_create_external_arraybuffer(env, data, file.st_size, unmap, (void *)(size_t)file.st_size, &result);
  return result;
}

FUNCTION(addressOf, 1) { return number(env, (uintptr_t)range(env, arg[0], 0, 1)); }

FUNCTION(readProcess, 5) {
  size_t length = INT(4);
  struct iovec here = {range(env, arg[2], INT(3), length), length}, there = {(void *)(uintptr_t)INT(1), length};
  return outcome(env, here.iov_base ? process_vm_readv(INT(0), &here, 1, &there, 1, 0) : -1);
}

FUNCTION(allowReadsBelow, 1) { return outcome(env, prctl(PR_SET_PTRACER, (unsigned long)INT(0), 0, 0, 0)); }

void export_memory(napi_env env, napi_value exports) {
  EXPORT(memoryCreate);
  EXPORT(memoryMap);
  EXPORT(addressOf);
  EXPORT(readProcess);
  EXPORT(allowReadsBelow);
}
