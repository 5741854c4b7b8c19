// The contract between the runtime and the kernels of an instruction set.
#ifndef SENNIT_KERNEL_H
#define SENNIT_KERNEL_H

#include "cpu/cpu.h"
#include "kernels/dense.h"
#include "kernels/row_routines.h"

/// One call of a kernel, which computes, for m below `row_count` and n below `column_count`,
///
///   acc[m][n] = (first_k > 0 ? acc[m][n] : 0)
///              + sum over `k_count` values of k from `first_k` of activations[m][k] *
///              weights[n][k]
///
/// Both operands start at a panel. A sum must not depend on where in the block it lies. The kernel
/// may write the columns up to the end of the last weight panel, and no further rows.
typedef struct sennit_kernel_params {
  sennit_panels activations;
  sennit_weight_panels weights;
  int64_t row_count;
  int64_t column_count;
  /// A multiple of SENNIT_K_PADDING, or for I8 on vectors of SENNIT_SUPER_BLOCK_K.
  int64_t first_k;
  /// Positive. A multiple of SENNIT_K_PADDING, unless the weights are unscaled F32, BF16 or
  /// F16: then it only fills their k-groups.
  int64_t k_count;
  float *acc;
  int64_t acc_stride;
  /// The result, in the last kc block; otherwise NULL. A vector GEMM prefetches it, and stores the
  /// first `stored_columns`, which are whole panels, here instead of in `acc`.
  char *result;
  int64_t result_row_bytes;
  int64_t result_value_bytes;
  int64_t stored_columns;
  bool accumulates; ///< It then adds them to what `result` holds.
  /// One range that the caller reads next, for a vector GEMM to prefetch.
  sennit_region prefetch_next;
  void *scratch; ///< `get_scratch_bytes` of memory aligned to a cache line, to expand weights into.
  bool *fell_back;            ///< A kernel with a `fallback` sets this when it uses that.
  bool rescales_activations;  ///< Their format lets the blocks of a super-block share a scale.
  int64_t activation_block_k; ///< A power of two of K over which their scale is constant.
  bool interleaves_reads;     ///< As in sennit_cpu.
} sennit_kernel_params;

typedef enum sennit_kernel_kind {
  /// For up to `mr` rows, as one panel. It decodes weights in registers, and scales partial sums.
  SENNIT_KERNEL_GEMV,
  /// Its activations are plain rows, which can be the caller's own. It stores `stored_columns`.
  SENNIT_KERNEL_VECTOR_GEMM,
  /// For three rows or more, in panels as wide as those of the weights.
  SENNIT_KERNEL_MATRIX_GEMM,
  /// For unscaled operands of its compute type, or exact bytes. See kernels/dense.h.
  SENNIT_KERNEL_DENSE,
} sennit_kernel_kind;

typedef enum sennit_weight_classes {
  SENNIT_SYMMETRIC_WEIGHTS, ///< All but the affine types.
  SENNIT_AFFINE_WEIGHTS,
  SENNIT_ALL_WEIGHTS,
} sennit_weight_classes;

/// Data that a kernel derives from each packed panel of activations, at sennit_get_metadata_offset.
typedef struct sennit_panel_metadata {
  int64_t (*get_bytes)(const sennit_panels *panel);
  void (*write)(const sennit_panels *panel, sennit_type weights);
} sennit_panel_metadata;

/// A row of the kernel table. Every pointer but `name` may be NULL.
typedef struct sennit_kernel {
  const char *name;
  unsigned features;
  sennit_kernel_kind kind;
  /// Of its packed activations. It only gets operands that are exact in it.
  sennit_type compute_type;
  int64_t mr;            ///< The most rows of a register tile; 0 for the panel width.
  int64_t tile_panels;   ///< How many weight panels it prefers to get at a time.
  int64_t kc;            ///< The best K for one call; 0 for all of it.
  int32_t weight_offset; ///< What an I8 kernel adds to weights to make them unsigned.
  sennit_weight_classes weight_classes;
  /// A further condition on the canonical formats.
  bool (*accepts)(const sennit_format *activations, const sennit_format *weights);
  void (*multiply)(const sennit_kernel_params *block);
  /// The same over all of K, with the k-groups read from `source`. The block's panels of weights
  /// hold only scales, its accumulators start as zeros, and its scratch is as large as they are.
  /// Returns false if the weights need the f64 fallback.
  bool (*multiply_unpacked)(const sennit_kernel_params *block,
                            const sennit_unpacked_weights *source);
  int64_t max_unpacked_rows; ///< With more rows, packing narrow [N,K] weights is faster than that.
  int64_t (*get_scratch_bytes)(int64_t column_count, int64_t k_count);
  /// Runs the multiply-add instruction at its peak rate, and returns the operation count.
  double (*run_peak_loop)(int64_t rounds);
  const sennit_panel_metadata *metadata;
  /// Whose loops it uses for values that do not suit its own.
  const struct sennit_kernel *fallback;
  const sennit_dense_functions *dense;
} sennit_kernel;

/// F32, F64 or I32.
static inline sennit_type sennit_get_accumulator_type(const sennit_kernel *kernel) {
  if (kernel->kind != SENNIT_KERNEL_DENSE)
    return SENNIT_F32;
  return sennit_get_storage_bits(kernel->compute_type) == 8 ? SENNIT_I32 : kernel->compute_type;
}

typedef struct sennit_isa {
  const char *name;
  unsigned features;
  int64_t panel_width; ///< Of packed weights; 0 for two streaming vectors of k-groups.
  int64_t item_rows;   ///< The most rows of a work item; 0 for the planner's own limit.
  /// The cores of a cluster take neighbouring items, whose activations lie in its one cache.
  bool shares_activations;
  sennit_transposer *transpose;
  const sennit_row_routines *rows;
  const sennit_kernel *const *kernels; ///< Best first, and NULL after one that takes anything.
} sennit_isa;

enum { SENNIT_MAX_PANEL_WIDTH = 128 };
/// What is read as several streams at once, where a CPU `interleaves_reads`.
enum { SENNIT_STRETCH_BYTES = 32 << 10 };

/// The instruction sets of this architecture, best first, then NULL.
extern const sennit_isa *const sennit_isas[];

static inline int64_t sennit_get_panel_width(const sennit_isa *isa, const sennit_cpu *cpu) {
  return isa->panel_width ? isa->panel_width : 2 * cpu->streaming_vector_bytes / 4;
}

/// The index in `isa->kernels` of the kernel for an expert with this many rows. The formats are
/// canonical.
int sennit_choose_kernel(const sennit_isa *isa, const sennit_cpu *cpu,
                         const sennit_format *activations, const sennit_format *weights,
                         int64_t row_count);

/// The best dense kernel with this type of sums, among those that read unpacked operands if
/// `is_direct`.
const sennit_kernel *sennit_find_dense_kernel(const sennit_isa *isa, const sennit_cpu *cpu,
                                              sennit_type acc, bool is_direct);

/// The narrowest compute type that this CPU has a kernel for and in which both formats are exact.
/// Its peak is the roofline's, whether or not that kernel takes these weights.
sennit_type sennit_find_best_compute_type(const sennit_isa *isa, const sennit_cpu *cpu,
                                          const sennit_format *activations,
                                          const sennit_format *weights);

#endif
