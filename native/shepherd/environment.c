// Keeps the variables that are meant for the ranks away from our own Node. src/cli/caller.ts undoes this.
#include "shepherd.h"

// What the loader, the C library, Node and our own dependencies read.
static const char *const HIDDEN_PREFIXES[] = {
    "LD_", "GLIBC_TUNABLES=", "MALLOC_", "NODE_", "UV_", "OPENSSL_", "ICU_", "MSGPACKR_", "DEBUG=", "DIAGNOSTICS=",
};

static bool is_hidden(const char *entry) {
  for (size_t index = 0; index < COUNT_OF(HIDDEN_PREFIXES); index++)
    if (!strncmp(entry, HIDDEN_PREFIXES[index], strlen(HIDDEN_PREFIXES[index]))) return true;
  return false;
}

// Renames them. Returns whether one of them was the loader's.
bool hide_variables(void) {
  bool hid_loader_variable = false;
  for (char **entry = environ; *entry; entry++) {
    if (!is_hidden(*entry)) continue;
    hid_loader_variable |= !strncmp(*entry, "LD_", 3);
    struct buffer renamed = {0};
    buffer_print(&renamed, "ORTE_SAVED_%s", *entry);
    *entry = renamed.bytes;
  }
  return hid_loader_variable;
}

// Sets the NAME=VALUE words before "--" for Node, and lists them in ORTE_OURS. Returns the words after it.
char **apply_settings(char **words) {
  static struct buffer names;
  buffer_print(&names, "ORTE_OURS=");
  for (; *words && strcmp(*words, "--"); words++) {
    buffer_print(&names, "%.*s ", (int)strcspn(*words, "="), *words);
    putenv(*words);
  }
  putenv(names.bytes);
  return *words ? words + 1 : words;
}
