// An advisory lock on a matrix unit that several cores share.
//
// One thread saturates a unit. Threads that entered it together would leave it together, and it
// would idle while they all packed their next blocks. With the lock, one multiplies while the
// others pack. The lock guards no data, so no result depends on it.
#ifndef SENNIT_MATRIX_UNIT_H
#define SENNIT_MATRIX_UNIT_H

typedef struct sennit_matrix_unit sennit_matrix_unit;

/// Locks the unit of the calling thread's core. Returns NULL if the core has a unit of its own, and
/// after a timeout so long that the lock's owner must have been suspended.
sennit_matrix_unit *sennit_lock_matrix_unit(void);

/// Accepts NULL.
void sennit_unlock_matrix_unit(sennit_matrix_unit *unit);

#endif
