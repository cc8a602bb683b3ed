#include "layer/thunks.h"

  .text
  .globl culprit_thunks
  .hidden culprit_thunks
  .type culprit_thunks, %function
  .balign CULPRIT_THUNK_SIZE
culprit_thunks:
  .cfi_startproc
  .set hook, 0
  .rept CULPRIT_THUNKS
#ifdef __aarch64__
  hint #34  // bti c
  adrp x16, culprit_hooks + hook
  add x16, x16, :lo12:culprit_hooks + hook
  fmov d7, x16
  ldr x16, [x16]
  br x16
#else
  endbr64
  lea culprit_hooks + hook(%rip), %r11
  movq %r11, %xmm7
  jmp *(%r11)
#endif
  .balign CULPRIT_THUNK_SIZE
  .set hook, hook + CULPRIT_HOOK_SIZE
  .endr
  .cfi_endproc
  .size culprit_thunks, . - culprit_thunks

  .section .note.GNU-stack, "", %progbits
