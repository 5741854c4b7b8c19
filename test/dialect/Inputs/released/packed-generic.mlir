"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?x64xf32>, tensor<2x16x32xi8>, tensor<2x16x2xi8>, tensor<2xi64>, tensor<?xi32>, tensor<?x16xf32>) -> tensor<?x16xf32>, sym_name = "untiled"}> ({
  ^bb0(%arg8: tensor<?x64xf32>, %arg9: tensor<2x16x32xi8>, %arg10: tensor<2x16x2xi8>, %arg11: tensor<2xi64>, %arg12: tensor<?xi32>, %arg13: tensor<?x16xf32>):
    %6 = "sennit.pack_weights"(%arg9, %arg10) <{borrow, layout = 1 : i32, operandSegmentSizes = array<i32: 1, 1, 0>, rhs_format = #sennit.format<e2m1_pairs, e8m0, 1x32>}> : (tensor<2x16x32xi8>, tensor<2x16x2xi8>) -> tensor<?xi8>
    %7 = "sennit.pack_activations"(%arg8, %arg11, %arg12) <{lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 1, 0>, quantize = #sennit.format<e4m3, e8m0, 1x32>, rhs_format = #sennit.format<e2m1_pairs, e8m0, 1x32>, rule = 2 : i32}> : (tensor<?x64xf32>, tensor<2xi64>, tensor<?xi32>) -> tensor<?xi8>
    %8 = "sennit.multiply"(%7, %6, %arg13) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 1>, overwrite}> : (tensor<?xi8>, tensor<?xi8>, tensor<?x16xf32>) -> tensor<?x16xf32>
    "func.return"(%8) : (tensor<?x16xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x64xbf16>, tensor<64x16xbf16>, tensor<4x16xf32>) -> tensor<4x16xf32>, sym_name = "core_op"}> ({
  ^bb0(%arg5: tensor<4x64xbf16>, %arg6: tensor<64x16xbf16>, %arg7: tensor<4x16xf32>):
    %4 = "sennit.pack_weights"(%arg6) <{layout = 0 : i32, operandSegmentSizes = array<i32: 1, 0, 0>, rhs_format = #sennit.format<bf16>}> : (tensor<64x16xbf16>) -> tensor<?xi8>
    %5 = "sennit.matmul_packed"(%arg5, %4, %arg7) <{lhs_format = #sennit.format<bf16>, operandSegmentSizes = array<i32: 1, 0, 0, 0, 0, 1, 1>, rule = 0 : i32}> : (tensor<4x64xbf16>, tensor<?xi8>, tensor<4x16xf32>) -> tensor<4x16xf32>
    "func.return"(%5) : (tensor<4x16xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<4x64xf32>, memref<64x16xbf16>, memref<?x?xf32>, index, i32) -> (), sym_name = "bufferized"}> ({
  ^bb0(%arg0: memref<4x64xf32>, %arg1: memref<64x16xbf16>, %arg2: memref<?x?xf32>, %arg3: index, %arg4: i32):
    %1 = "sennit.pack_weights"(%arg1) <{layout = 0 : i32, operandSegmentSizes = array<i32: 1, 0, 0>, rhs_format = #sennit.format<bf16>}> : (memref<64x16xbf16>) -> memref<?xi8>
    %2 = "sennit.pack_activations"(%arg0, %1) <{lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 0, 0, 1>, rhs_format = #sennit.format<bf16>, rule = 0 : i32}> : (memref<4x64xf32>, memref<?xi8>) -> memref<?xi8>
    %3 = "sennit.plan"(%2, %1) <{columns = 0 : i64, rows = 8 : i64}> : (memref<?xi8>, memref<?xi8>) -> memref<?x5xindex>
    "sennit.multiply"(%2, %1, %arg3, %arg3, %arg3, %arg0, %arg2) <{operandSegmentSizes = array<i32: 1, 1, 3, 1, 1>}> : (memref<?xi8>, memref<?xi8>, index, index, index, memref<4x64xf32>, memref<?x?xf32>) -> ()
    "sennit.try"(%arg4, %arg2) : (i32, memref<?x?xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "llvm.mlir.global"() <{addr_space = 0 : i32, constant, global_type = !llvm.array<0 x i8>, linkage = #llvm.linkage<private>, sym_name = "signature", unnamed_addr = 0 : i64, value = "", visibility_ = 0 : i64}> ({
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<?xi8>, sym_name = "streamed"}> ({
    %0 = "sennit.load_weights"() <{format = #sennit.format<bf16>, keys = ["w"], layout = 1 : i32, quantize = #sennit.format<e2m1_pairs, e8m0, 1x32>, rule = 1 : i32}> {sennit.signature = [@signature]} : () -> tensor<?xi8>
    "func.return"(%0) : (tensor<?xi8>) -> ()
  }) : () -> ()
}) : () -> ()

