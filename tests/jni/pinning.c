/* Holds a critical section open until Java says that it has collected. */
#include <jni.h>
#include <sched.h>
#include <stdatomic.h>

enum { STARTING, HOLDING, RELEASED };
static atomic_int stage;

JNIEXPORT void JNICALL Java_Pinning_hold(JNIEnv *env, jclass class, jbyteArray array) {
  (void)class;
  jbyte *bytes = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  atomic_store(&stage, HOLDING);
  while (atomic_load(&stage) != RELEASED) sched_yield();
  bytes[7] = 42;
  (*env)->ReleasePrimitiveArrayCritical(env, array, bytes, 0);
}

JNIEXPORT jboolean JNICALL Java_Pinning_isHolding(JNIEnv *env, jclass class) {
  (void)env, (void)class;
  return atomic_load(&stage) == HOLDING;
}

JNIEXPORT void JNICALL Java_Pinning_release(JNIEnv *env, jclass class) {
  (void)env, (void)class;
  atomic_store(&stage, RELEASED);
}
