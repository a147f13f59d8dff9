/* Wakes clients that sleep on a word of shared memory. */
#ifndef GCD_WAKER_H
#define GCD_WAKER_H

/* The word has its new value. Those that come together are woken together, by a task. */
void gcd_wake(const volatile void *word);

#endif
