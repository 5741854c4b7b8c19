// `sennit run`: one call.
#include "support/compare.h"
#include "support/invocation.h"
#include "table.h"

sennit_status execute_run(sennit_context *context, const options *options,
                          const sennit_program *program) {
  invocation call;
  sennit_status status = start_invocation(&call, context, options, program);
  if (status == SENNIT_OK)
    status = check_and_write_results(&call, options);
  if (status == SENNIT_OK && options->outputs.count == 0)
    for (int i = 0; i < program->result_count; i++)
      summarize_result(i, &call.results[i]);
  destroy_invocation(&call);
  return status;
}
