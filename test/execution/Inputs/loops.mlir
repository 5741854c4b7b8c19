// Each function applies @step to %x once per iteration, %n times in all. A product cannot be
// computed in place, so each iteration allocates.
!row = tensor<1x8xf32>

// x * I + 1
func.func private @step(%x: !row) -> !row {
  %identity = tensor.generate {
  ^bb0(%i: index, %j: index):
    %is_diagonal = arith.cmpi eq, %i, %j : index
    %element = arith.uitofp %is_diagonal : i1 to f32
    tensor.yield %element : f32
  } : tensor<8x8xf32>
  %ones = arith.constant dense<1.0> : !row
  %y = linalg.matmul ins(%x, %identity : !row, tensor<8x8xf32>) outs(%ones : !row) -> !row
  return %y : !row
}

func.func private @repeat(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> !row {
    %next = func.call @step(%state) : (!row) -> !row
    scf.yield %next : !row
  }
  return %y : !row
}

func.func @batch_of_one(%x: !row, %n: index) -> !row {
  %y = func.call @repeat(%x, %n) : (!row, index) -> !row
  return %y : !row
}

// The inner loop runs 0 or 2 times, so its result may be its initial value.
func.func @nested(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> !row {
    %count = affine.apply affine_map<(i) -> ((i mod 2) * 2)>(%i)
    %next = func.call @repeat(%state, %count) : (!row, index) -> !row
    scf.yield %next : !row
  }
  return %y : !row
}

func.func @branch(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> !row {
    %is_odd = arith.index_cast %i : index to i1
    %next = scf.if %is_odd -> !row {
      %once = func.call @step(%state) : (!row) -> !row
      %twice = func.call @step(%once) : (!row) -> !row
      scf.yield %twice : !row
    } else {
      scf.yield %state : !row
    }
    scf.yield %next : !row
  }
  return %y : !row
}

// The branch's result does not leave the iteration.
func.func @local_branch(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> !row {
    %parity = affine.apply affine_map<(i) -> (i mod 2)>(%i)
    %chosen = scf.index_switch %parity -> !row
    case 0 {
      %once = func.call @step(%state) : (!row) -> !row
      scf.yield %once : !row
    }
    default {
      %ones = arith.constant dense<1.0> : !row
      %sum = arith.addf %state, %ones : !row
      scf.yield %sum : !row
    }
    %next = math.absf %chosen : !row
    scf.yield %next : !row
  }
  return %y : !row
}

// Both regions allocate.
func.func @while(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %y:3 = scf.while (%state = %x, %i = %c0) : (!row, index) -> (!row, !row, index) {
    %once = func.call @step(%state) : (!row) -> !row
    %continues = arith.cmpi slt, %i, %n : index
    scf.condition(%continues) %state, %once, %i : !row, !row, index
  } do {
  ^bb0(%unused: !row, %once: !row, %i: index):
    %twice = func.call @step(%once) : (!row) -> !row
    %next = arith.addi %i, %c2 : index
    scf.yield %twice, %next : !row, index
  }
  return %y#0 : !row
}

// A buffer moves from one argument to the other, and lives for two iterations.
func.func @rotation(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = func.call @step(%x) : (!row) -> !row
  %y:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x, %new = %first) -> (!row, !row) {
    %once = func.call @step(%old) : (!row) -> !row
    %twice = func.call @step(%once) : (!row) -> !row
    scf.yield %new, %twice : !row, !row
  }
  return %y#0 : !row
}

// The carried tensor grows by one element in each iteration.
func.func @growth(%x: !row, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant dense<1.0> : tensor<1xf32>
  %empty = tensor.empty(%c0) : tensor<?xf32>
  %ones = scf.for %i = %c0 to %n step %c1 iter_args(%list = %empty) -> tensor<?xf32> {
    %longer = tensor.concat dim(0) %list, %one : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    scf.yield %longer : tensor<?xf32>
  }
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (i, j)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
         ins(%ones : tensor<?xf32>) outs(%x : !row) {
  ^bb0(%term: f32, %sum: f32):
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !row
  return %y : !row
}
