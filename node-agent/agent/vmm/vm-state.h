/* How a VM stands, as far as a decision about it needs to know. */
#pragma once

typedef enum VmState {
    VM_ABSENT,   /* there is none */
    VM_BOOTING,  /* or adopted, and not heard from yet */
    VM_WAITING,  /* booted, on placeholder drives */
    VM_MOUNTING, /* has been given the real ones */
    VM_RUNNING,
    VM_DRAINED,
    VM_SAVED, /* has written the checkpoint that it was asked for, and holds its processes and its disk still */
    VM_NOT_SAVED,
    VM_NOT_RESTORED, /* has its disk, and no processes yet */
    VM_STOPPED,      /* has unmounted its disk */
    VM_BROKEN,       /* its process lives, and is of no use */
    VM_DEAD,         /* the kernel says that its process has ended */
} VmState;
