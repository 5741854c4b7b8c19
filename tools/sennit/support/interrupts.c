// Keeps a stack of cleanups, and runs them from a signal handler.
#include "interrupts.h"

#include <pthread.h>
#include <signal.h>
#include <stddef.h>

static const int interrupts[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
enum { INTERRUPT_COUNT = sizeof interrupts / sizeof *interrupts };

static const cleanup *_Atomic top_entry;
static pthread_t main_thread;

static void handle_interrupt(int signal_number) {
  // On another thread, this would race with the writing and escape set_interrupts_blocked.
  if (!pthread_equal(pthread_self(), main_thread)) {
    pthread_kill(main_thread, signal_number);
    return;
  }
  for (const cleanup *entry = top_entry; entry; entry = entry->outer)
    entry->run(entry->argument);
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

void push_cleanup(cleanup *entry) {
  main_thread = pthread_self();
  entry->outer = top_entry;
  top_entry = entry;
  // A file size limit or a closed pipe should be an error to clean up after, not a signal.
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  for (int i = 0; i < INTERRUPT_COUNT; i++) {
    struct sigaction action;
    // A signal that is ignored, as under nohup, stays ignored.
    if (sigaction(interrupts[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
      continue;
    action = (struct sigaction){.sa_handler = handle_interrupt, .sa_flags = SA_RESTART};
    sigaction(interrupts[i], &action, NULL);
  }
}

void pop_cleanup(void) {
  const cleanup *entry = top_entry;
  entry->run(entry->argument);
  top_entry = entry->outer;
}

void set_interrupts_blocked(bool blocked) {
  sigset_t set;
  sigemptyset(&set);
  for (int i = 0; i < INTERRUPT_COUNT; i++)
    sigaddset(&set, interrupts[i]);
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}
