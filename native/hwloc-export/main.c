// hwloc-export LIBRARY IO_FILTER: prints this host's topology as XML, as that copy of hwloc 2 finds it.
// IO_FILTER is a value of enum hwloc_type_filter_e. No header of hwloc is needed.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  void *library = argc == 3 ? dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL) : NULL;
  if (!library) return fprintf(stderr, "%s\n", argc == 3 ? dlerror() : "give a library and a filter"), 1;
  int (*init)(void **) = dlsym(library, "hwloc_topology_init");
  int (*filter_io)(void *, int) = dlsym(library, "hwloc_topology_set_io_types_filter");
  int (*load)(void *) = dlsym(library, "hwloc_topology_load");
  int (*export)(void *, char **, int *, unsigned long) = dlsym(library, "hwloc_topology_export_xmlbuffer");
  if (!init || !filter_io || !load || !export) return fprintf(stderr, "%s\n", dlerror()), 1;

  void *topology;
  char *xml;
  int length;
  if (init(&topology) || filter_io(topology, atoi(argv[2])) || load(topology) || export(topology, &xml, &length, 0))
    return perror("hwloc"), 1;
  return fputs(xml, stdout) == EOF || fflush(stdout);
}
