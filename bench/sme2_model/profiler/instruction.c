// Classes come from the text of LLVM's disassembly, which is far more regular than the encodings.
#include "instruction.h"

#include <ctype.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <stdlib.h>
#include <string.h>

const char *const class_names[CLASS_COUNT] = {
    "scalar",        "neon",      "core_load", "core_store",  "mode_switch",
    "outer_product", "za_vector", "z",         "vector_load", "vector_store",
};

static LLVMDisasmContextRef disassembler;

bool start_decoder(void) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
  disassembler = LLVMCreateDisasmCPUFeatures("aarch64", "", "+all", NULL, 0, NULL, NULL);
  return disassembler;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static int parse_number(const char *text) { return (int)strtol(text, NULL, 0); }

/// The first register whose name is one of `letters` and a number, or NULL.
static const char *find_register(const char *operands, const char *letters) {
  for (const char *cursor = operands; (cursor = strpbrk(cursor, letters)); ++cursor)
    if (isdigit(cursor[1]) && (cursor == operands || !isalnum(cursor[-1])))
      return cursor;
  return NULL;
}

static int get_letter_bytes(char letter) {
  return letter == 'b' ? 1 : letter == 'h' ? 2 : letter == 'd' ? 8 : letter == 'q' ? 16 : 4;
}

static int get_element_bytes(const char *operand) {
  return get_letter_bytes(strchr(operand, '.')[1]);
}

/// "{ z0.s - z3.s }" or "{ v0.16b, v1.16b }".
static int get_list_length(const char *operands) {
  const char *list = strchr(operands, '{');
  if (!list || strstr(list, "za"))
    return 1;
  int length = 1;
  for (; *list != '}'; ++list)
    length += *list == ',' ? 1 : *list == '-' ? 3 : 0;
  return length;
}

static vector_access decode_access(const char *name, const char *operands) {
  const char *address = strrchr(operands, '[') + 1, *comma = strchr(address, ',');
  vector_access access = {.base = *address == 'x' ? parse_number(address + 1) : STACK_POINTER,
                          .index = NO_REGISTER,
                          .narrowing = 1};
  const int memory_bytes = get_letter_bytes(name[strlen(name) - 1]);
  if (starts_with(name, "ld1r"))
    access.repeat_bytes = name[4] == 'q' ? 16 : memory_bytes;
  else if (*operands == '{')
    access.narrowing = get_element_bytes(operands) / memory_bytes;
  if (!comma)
    return access;
  const char *hash = strchr(comma, '#');
  const int number = hash ? parse_number(hash + 1) : 0;
  if (comma[2] == '#') {
    *(strstr(comma, "mul vl") ? &access.step_offset : &access.offset) = number;
  } else if (isdigit(comma[3])) {
    access.index = parse_number(comma + 3);
    access.shift = number;
  }
  return access;
}

static void decode_memory(const char *name, const char *operands, bool on_unit, instruction *out) {
  const bool stores = *name == 's';
  out->permutes = name[2] >= '2' && name[2] <= '4';
  out->vectors = name[strlen(name) - 1] == 'p' ? 2 : get_list_length(operands);
  out->class = stores ? CLASS_CORE_STORE : CLASS_CORE_LOAD;
  if (on_unit) {
    out->class = stores ? CLASS_VECTOR_STORE : CLASS_VECTOR_LOAD;
    out->access = decode_access(name, operands);
    out->writes_vectors = !stores;
  }
}

/// "za3.s, ..." names a tile, and "za.s[w9, 2, vgx4], ..." a group.
static void decode_accumulator(const char *name, const char *operands, instruction *out) {
  const char *selector = strstr(operands, "[w");
  out->accumulator =
      selector ? 8 + parse_number(selector + 2) % 4 * 16 + parse_number(strchr(selector, ',') + 1)
               : parse_number(operands + 2);
  out->is_widening = get_element_bytes(find_register(operands, "z")) < get_element_bytes(operands);
  out->is_float = *name == 'f' || starts_with(name, "bf");
}

static void decode_streaming(const char *name, const char *operands, instruction *out) {
  out->class = CLASS_Z;
  out->writes_vectors = *operands == 'z' || *operands == '{';
  if (strstr(name, "mop")) {
    out->class = CLASS_OUTER_PRODUCT;
    decode_accumulator(name, operands, out);
  } else if (starts_with(operands, "za.") && strcmp(name, "mov") != 0) {
    out->class = CLASS_ZA_VECTOR;
    out->vectors = strstr(operands, "vgx4") ? 4 : 2;
    decode_accumulator(name, operands, out);
  } else if (strcmp(name, "movprfx") == 0) {
    out->class = CLASS_SCALAR; // It fuses with the next instruction.
  }
}

instruction decode_instruction(uint32_t word, uint64_t address) {
  instruction out = {.address = address, .vectors = 1};
  char text[256];
  if (!LLVMDisasmInstruction(disassembler, (uint8_t *)&word, sizeof word, 0, text, sizeof text))
    return out;
  char *operands = text + 1;
  const char *name = strsep(&operands, "\t");
  operands = operands ? operands : "";
  const bool on_unit =
      strcmp(name, "dc") != 0 &&
      (find_register(operands, "z") || strstr(operands, "za") || strstr(operands, "zt0"));
  out.is_slow =
      strstr(name, "div") || strstr(name, "sqrt") || strstr(name, "fdot") || strstr(name, "fmmla");
  out.may_branch = (word >> 26 & 7) == 5; // The encodings of branches and system instructions.
  if (starts_with(name, "smst")) {
    out.class = strcmp(operands, "za") == 0 ? CLASS_SCALAR : CLASS_MODE_SWITCH;
    out.starts_streaming = strcmp(name, "smstart") == 0;
  } else if (starts_with(name, "prf")) {
    out.class = CLASS_CORE_LOAD;
  } else if ((starts_with(name, "ld") || starts_with(name, "st")) && strchr(operands, '[')) {
    decode_memory(name, operands, on_unit, &out);
  } else if (on_unit) {
    decode_streaming(name, operands, &out);
  } else if (find_register(operands, "vqdshb")) {
    out.class = CLASS_NEON;
    out.vectors = get_list_length(operands);
  }
  return out;
}
