// The shepherd starts, binds, reaps and kills ranks for a daemon, and moves their bytes.
// src/odls/shepherd-protocol.ts is the other side of these frames.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// In host byte order, followed by `length` bytes.
struct frame {
  uint32_t length, type, id;
};

enum command { OWN, APP, SPAWN, SIGNAL, WRITE, CLOSE, CREDIT, FINISH };
enum event { HELLO, STARTED, FAILED, EXITED, EMPTY, ACCEPTED, DATA, WROTE, CLOSED, DONE };
enum spawn_flag { WITH_PTY = 1, WITH_STDIN = 2 };
enum spawn_step { STEP_DESCRIPTORS, STEP_FORK, STEP_BIND, STEP_CHDIR, STEP_EXEC };

// A channel's id is its rank's slot (or a connection's number) times KINDS, plus its kind.
// The first four are also the rank's descriptors.
enum kind { STDIN, STDOUT, STDERR, PMI, CONNECTION, KINDS };

struct signal_order {
  uint32_t signal, whole_group, first_slot, end_slot;
};

struct buffer {
  char *bytes;
  size_t used, size;
};

// buffer.c
void *resize(void *memory, size_t size);
char *buffer_reserve(struct buffer *buffer, size_t count);
void buffer_append(struct buffer *buffer, const void *bytes, size_t count);
void buffer_drop(struct buffer *buffer, size_t count);

// link.c
#define LINK_FD 3
void emit(enum event type, uint32_t id, const void *payload, size_t length);
#define EMIT_WORDS(type, id, ...) emit(type, id, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}))
bool link_flush(void);
bool link_read(void (*handle)(const struct frame *frame, char *payload));

// channel.c
extern int control_poller, output_poller;
extern int64_t output_credit;
void channel_add(uint32_t id, int fd);
void channel_write(uint32_t id, const char *bytes, size_t count);
void channel_close(uint32_t id);
bool channel_drain(uint32_t id);
void channels_serve_control(void);
void channels_serve_output(void);

// rank.c
extern struct rlimit rank_descriptor_limit;
extern uint32_t slot_count;
void rank_set_app(uint32_t argc, const char *strings, size_t length);
void rank_spawn(uint32_t slot, char *payload, size_t length);
void ranks_signal(struct signal_order order);
bool ranks_reap(void);

// listener.c
int listener_open(int *port);
bool listener_accept(int listener);

// sweep.c
int kill_children(bool (*spare)(pid_t pid));
void remove_tree(int parent, const char *name);

// job.c, root.c
int watch_children(void);
_Noreturn void tend_job(int link);
int root_listen(char name[static 108]);
int root_serve(int listener, pid_t daemon, int lifeline);
