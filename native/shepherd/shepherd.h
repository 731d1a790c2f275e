// The shepherd starts Node for each of our commands. For a daemon it then starts, binds, reaps and kills
// ranks, and moves their bytes. The build makes protocol.h from protocol.json, which the daemon reads too.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "protocol.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// In host byte order, followed by `length` bytes.
struct frame {
  uint32_t length, type, id;
};

// The payloads of the commands that have a fixed layout. A rank's index counts the job's ranks on this host.
struct setup {
  uint64_t soft_limits[LIMIT_COUNT];
  uint32_t umask, rows, columns;
};
struct signal_order {
  uint32_t signal, flags, first_index, end_index;
};
struct possession {
  uint64_t kind, number;
};

// A channel's id is made of its kind and of its rank's index, or a connection's number.
static inline uint32_t channel_id(uint32_t index, enum channel kind) { return index * CHANNEL_COUNT + kind; }
static inline enum channel channel_kind(uint32_t id) { return id % CHANNEL_COUNT; }

struct buffer {
  char *bytes;
  size_t used, size;
};

// buffer.c
void *resize(void *memory, size_t size);
char *buffer_reserve(struct buffer *buffer, size_t count);
void buffer_append(struct buffer *buffer, const void *bytes, size_t count);
void buffer_drop(struct buffer *buffer, size_t count);
__attribute__((format(printf, 2, 3))) void buffer_print(struct buffer *buffer, const char *format, ...);

// process.c
void title_init(int argc, char **argv);
void title_set(const char *title);
void title_show(const char *line);
int watch_signals(const sigset_t *signals);
int watch_children(void);
void isolate(int *kept, int count);
pid_t parent_of(pid_t pid);
bool is_exiting(pid_t pid);
void signal_process(pid_t pid, int signal);
void signal_group(pid_t leader, int signal);

// environment.c
bool hide_variables(void);
char **apply_settings(char **words);

// interfaces.c
void describe_interfaces(struct buffer *json);

// limits.c
void describe_limits(struct buffer *json);
void set_soft_limits(const uint64_t soft_limits[LIMIT_COUNT]);
void name_fatal_limits(struct buffer *report);
void make_room_for_node(const char *name);

// front.c
int run_front(const char *name, char **command);

// root.c
#define ROOT_NAME_BYTES 108
// A job's shepherd sends this to the root when only descendants that are to be kept remain below it.
#define SIGNAL_DETACHED SIGRTMIN
int root_listen(char name[static ROOT_NAME_BYTES]);
_Noreturn void run_root(int listener, pid_t daemon, int lifeline);

// job.c
_Noreturn void run_job(int link);

// link.c
#define LINK_FD 3
void emit(enum event type, uint32_t id, const void *payload, size_t length);
#define EMIT_WORDS(type, id, ...) emit(type, id, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}))
bool link_flush(void);
void link_discard(void);
bool link_read(void (*handle)(const struct frame *frame, char *payload));

// channel.c
extern int control_poller, output_poller;
extern int64_t output_credit;
void channel_add(uint32_t id, int fd);
void channel_write(uint32_t id, const char *bytes, size_t count);
void channel_close(uint32_t id);
void channel_resize(uint32_t id, const char *payload);
bool channel_drain(uint32_t id);
bool channels_serve_control(void);
void channels_serve_output(void);

// launch.c
// A rank's descriptors: stdin, stdout, stderr and PMI.
#define RANK_FDS 4
// A rank on its way to exec. `report` reaches its end once the exec has succeeded.
struct launch {
  pid_t pid;
  int fds[RANK_FDS], report;
  // It outlasts `pid`, since the rank's descendants may.
  pid_t group;
};
struct launch_error {
  int32_t step, error;
};
void launch_set_up(const char *payload);
void launch_set_app(uint32_t argc, const char *strings, size_t length);
bool launch_begin(struct launch *launch, char *payload, size_t length, struct launch_error *failure);
bool launch_finish(struct launch *launch, struct launch_error *failure);

// rank.c
extern int launch_poller;
extern uint32_t rank_count;
void rank_spawn(uint32_t index, char *payload, size_t length);
void ranks_serve_launches(void);
void ranks_signal(struct signal_order order);
bool ranks_reap(void);

// listener.c
int listener_open(int *port);
bool listener_accept(int listener);

// sweep.c
int kill_children(bool (*spare)(pid_t pid));
void own(const char *payload, size_t length);
void remove_owned(bool failed);
