// The instruction sets that the compiler generates code for, and their LLVM subtargets.
#ifndef SENNIT_TARGET_ISA_H
#define SENNIT_TARGET_ISA_H

#include "llvm/ADT/StringRef.h"
#include "llvm/TargetParser/Triple.h"

#include <optional>

namespace mlir::sennit {

enum class Isa : uint8_t { Portable, Avx2, Avx512, Neon, Sme2 };

struct IsaInfo {
  Isa isa;
  llvm::StringLiteral name;            ///< As sennit_context_isa returns it.
  llvm::Triple::ArchType architecture; ///< UnknownArch stands for every architecture.
  llvm::StringLiteral cpu;
  llvm::StringLiteral features;

  /// Whether generated code differs from that for the architecture's baseline.
  bool extendsBaseline() const { return !cpu.empty() || !features.empty(); }
};

/// In the order of the enumerators. The aarch64 baseline includes NEON, and an M4 has no SVE
/// outside streaming mode.
inline constexpr IsaInfo isaTable[] = {
    {Isa::Portable, "portable", llvm::Triple::UnknownArch, "", ""},
    {Isa::Avx2, "avx2", llvm::Triple::x86_64, "", "+avx2,+fma,+f16c"},
    {Isa::Avx512, "avx512", llvm::Triple::x86_64, "x86-64-v4", ""},
    {Isa::Neon, "neon", llvm::Triple::aarch64, "", ""},
    {Isa::Sme2, "sme2", llvm::Triple::aarch64, "", ""},
};

inline const IsaInfo &getIsaInfo(Isa isa) { return isaTable[size_t(isa)]; }

/// Converts a name that the runtime's C API returns.
inline std::optional<Isa> parseIsa(llvm::StringRef name) {
  for (const IsaInfo &info : isaTable)
    if (info.name == name)
      return info.isa;
  return std::nullopt;
}

} // namespace mlir::sennit

#endif
