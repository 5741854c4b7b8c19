// Creating a context and selecting its instruction set.
#include "core/context.h"

#include "cpu/cpu.h"
#include "kernels/table.h"
#include "thread/threads.h"

#include <stdio.h>
#include <stdlib.h>

sennit_context *sennit_context_create(void) {
  sennit_context *context = calloc(1, sizeof *context);
  if (!context)
    return NULL;
  context->settings.cpu = sennit_detect_cpu();
  context->threads = sennit_get_default_thread_count();
  // An invalid SENNIT_ISA is reported by every call that needs an instruction set.
  context->isa_status = sennit_context_set_isa(context, NULL);
  (void)snprintf(context->isa_error, sizeof context->isa_error, "%.*s",
                 (int)sizeof context->isa_error - 1, context->error);
  return context;
}

static sennit_status check_disabled_features(sennit_context *context) {
  unsigned disabled;
  const char *invalid_list = sennit_read_disabled_features(&disabled);
  if (!invalid_list)
    return SENNIT_OK;
  char known_names[256];
  sennit_format_features(~0u, known_names, sizeof known_names);
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "SENNIT_DISABLE_FEATURES is '%s', but the features are: %s", invalid_list,
                     known_names);
}

sennit_status sennit_context_set_isa(sennit_context *context, const char *name) {
  SENNIT_TRY(check_disabled_features(context));
  const char *origin = name ? "" : " (from SENNIT_ISA)";
  if (!name) {
    const char *variable = getenv("SENNIT_ISA");
    name = variable && *variable ? variable : NULL;
  }
  char usable_names[64] = "";
  for (const sennit_isa *const *isa = sennit_isas; *isa; ++isa) {
    if ((*isa)->features & ~context->settings.cpu.features)
      continue;
    if (!name || strcmp(name, (*isa)->name) == 0) {
      context->settings.isa = *isa;
      context->settings.interleaves_tasks = (*isa)->shares_activations;
      return SENNIT_OK;
    }
    const size_t length = strlen(usable_names);
    (void)snprintf(usable_names + length, sizeof usable_names - length, length ? ", %s" : "%s",
                   (*isa)->name);
  }
  return sennit_fail(context, SENNIT_UNSUPPORTED,
                     "this CPU has no instruction set '%s'%s; it has %s", name, origin,
                     usable_names);
}

const char *sennit_context_isa(const sennit_context *context) {
  return context->settings.isa ? context->settings.isa->name : "none";
}
