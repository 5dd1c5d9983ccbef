/* Turns on flush-to-zero as it loads, as a library that is linked with -ffast-math does, and again when called. */
#include <jni.h>

__attribute__((constructor)) static void flush_to_zero(void) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 1 << 15);
#else
  __asm__ volatile("msr fpcr, %0" : : "r"(1UL << 24));
#endif
}

JNIEXPORT void JNICALL Java_Main_flushTinyNumbers(JNIEnv *env, jclass class) { flush_to_zero(); }
