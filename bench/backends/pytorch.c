// PyTorch, in a child process that runs pytorch_worker.py. Each side's threads sleep while the
// other works.
#include "harness/backend.h"
#include "sennit/files.h"
#include "support/values.h"

#include <inttypes.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct pytorch {
  pid_t child;
  FILE *requests, *replies;
  char method[160];
} pytorch;

static void start_child(pytorch *self) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
    errx(1, "cannot create a socket pair");
  // Keep freed memory, and on huge pages: else dequantizing is bound by page faults.
  setenv("MALLOC_MMAP_MAX_", "0", true);
  setenv("MALLOC_TRIM_THRESHOLD_", "68719476736", true);
  setenv("THP_MEM_ALLOC_ENABLE", "1", true);
  self->child = fork();
  if (self->child < 0)
    errx(1, "cannot start Python");
  if (self->child == 0) {
    // A stopped child would never notice the end of its input.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(sockets[1], STDIN_FILENO);
    dup2(sockets[1], STDOUT_FILENO);
    execl(PYTHON_PATH, PYTHON_PATH, SCRIPT_PATH, NULL);
    _exit(EXIT_FAILURE);
  }
  close(sockets[1]);
  signal(SIGPIPE, SIG_IGN);
  const int second = dup(sockets[0]);
  if (second < 0)
    errx(1, "out of file descriptors");
  self->requests = fdopen(sockets[0], "w");
  self->replies = fdopen(second, "r");
}

static void begin_request(const pytorch *self) {
  omp_pause_resource_all(omp_pause_soft);
  kill(self->child, SIGCONT);
}

// Every reply is a line, and perhaps some data.
static void await_reply(pytorch *self, char line[160], void *data, size_t bytes) {
  fflush(self->requests);
  if (!fgets(line, 160, self->replies) || (bytes && fread(data, bytes, 1, self->replies) != 1))
    errx(1, "%s stopped responding", PYTHON_PATH);
  line[strcspn(line, "\n")] = 0;
  kill(self->child, SIGSTOP);
}

// Sends a line that describes the matrix, the value or pair of values of each byte, and the data.
static void send_matrix(const pytorch *self, const matrix *matrix) {
  const sennit_type type = matrix->elements.type;
  const bool pairs = type == SENNIT_E2M1_PAIRS;
  float table[256][2] = {0};
  for (int code = 0; code < 256 && sennit_type_bytes(type) == 1; code++) {
    const uint8_t units[2] = {pairs ? code & 15 : code, code >> 4};
    for (int i = 0; i < 2; i++)
      table[code][i] = (float)load_value(pairs ? SENNIT_E2M1 : type, units, i);
  }
  fprintf(self->requests, "%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "\n",
          sennit_type_name(type), matrix->operand.rows, matrix->operand.depth,
          sennit_dense_bytes(&matrix->elements), sennit_dense_bytes(&matrix->scales));
  fwrite(table, sizeof table, 1, self->requests);
  fwrite(matrix->elements.data, sennit_dense_bytes(&matrix->elements), 1, self->requests);
  if (matrix->scales.data)
    fwrite(matrix->scales.data, sennit_dense_bytes(&matrix->scales), 1, self->requests);
}

static bool is_supported(const problem *problem, const matrix *matrix) {
  const sennit_format *format = &matrix->operand.format;
  return format->scale == SENNIT_NONE ||
         (format->scale == SENNIT_E8M0 && problem->k % format->block_depth == 0);
}

static void *create_backend(const problem *problem) {
  if (!is_supported(problem, &problem->weights) || !is_supported(problem, &problem->activations))
    return NULL;
  pytorch *self = allocate(problem, sizeof *self);
  start_child(self);
  begin_request(self);
  fprintf(self->requests, "open %" PRId64 "\n",
          count_cold_copies(sennit_dense_bytes(&problem->weights.elements)));
  send_matrix(self, &problem->weights);
  await_reply(self, self->method, NULL, 0);
  return self;
}

static const char *prepare_backend(void *state, const problem *problem) {
  pytorch *self = state;
  begin_request(self);
  fprintf(self->requests, "prepare %d\n", problem->thread_count);
  send_matrix(self, &problem->activations);
  await_reply(self, self->method, NULL, 0);
  return self->method;
}

static double run_backend(void *state, const problem *problem) {
  pytorch *self = state;
  char seconds[160];
  begin_request(self);
  fputs("call 0\n", self->requests);
  await_reply(self, seconds, problem->result, problem->m * problem->n * sizeof(float));
  return strtod(seconds, NULL);
}

static void destroy_backend(void *state) {
  pytorch *self = state;
  kill(self->child, SIGKILL);
  waitpid(self->child, NULL, 0);
  fclose(self->requests);
  fclose(self->replies);
  sennit_free(self);
}

const backend matmul_backend = {create_backend, prepare_backend, run_backend, destroy_backend};
