// Comes first in each file of the serial profile, which has the C library but no threads.
#pragma once

#define SL_SERIAL

// So that one program may also hold the ordinary runtime.
#define sl sl_serial
