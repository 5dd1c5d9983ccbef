/* Is linked against libjvm and against another library of the JDK, with no path to either. */
#include <jni.h>

extern jlong JVM_TotalMemory(void);
extern void *JVM_get_signal_action(int signal);

void *needs_libjsig = JVM_get_signal_action;

JNIEXPORT jint JNICALL Java_Main_createSecondVm(JNIEnv *env, jclass class) {
  JavaVMInitArgs arguments = {.version = JNI_VERSION_1_8};
  JavaVM *vm;
  return JNI_CreateJavaVM(&vm, (void **)&env, &arguments);
}

JNIEXPORT jlong JNICALL Java_Main_callMissingFunction(JNIEnv *env, jclass class) { return JVM_TotalMemory(); }
