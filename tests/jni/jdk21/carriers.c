/* The natives of Carriers.java and Overflow.java. */
#include <jni.h>
#include <stdint.h>
#include <unistd.h>

static JavaVM *java_vm;
static _Thread_local JNIEnv *kept;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    java_vm = vm;
    return JNI_VERSION_1_8;
}

JNIEXPORT jboolean JNICALL Java_Carriers_isEnvOfOsThread(JNIEnv *env, jclass type) {
    void *asked = NULL;
    (*java_vm)->GetEnv(java_vm, &asked, JNI_VERSION_1_8);
    if (!kept) kept = env;
    return env == kept && env == asked;
}

JNIEXPORT jobject JNICALL Java_Carriers_currentThreadByKeptEnv(JNIEnv *env, jclass type) {
    jclass thread = (*kept)->FindClass(kept, "java/lang/Thread");
    jmethodID current = (*kept)->GetStaticMethodID(kept, thread, "currentThread", "()Ljava/lang/Thread;");
    return (*kept)->CallStaticObjectMethod(kept, thread, current);
}

JNIEXPORT void JNICALL Java_Carriers_throwByKeptEnv(JNIEnv *env, jclass type) {
    (*kept)->ThrowNew(kept, (*kept)->FindClass(kept, "java/lang/IllegalStateException"), "from C");
}

JNIEXPORT jlong JNICALL Java_Overflow_stackAddress(JNIEnv *env, jclass type) {
    return (intptr_t)__builtin_frame_address(0);
}

/* Its frames are smaller than a page, so it cannot step over a guard. */
__attribute__((noinline)) static int descend(intptr_t neighbour, int depth) {
    volatile char frame[256];
    frame[0] = 1;
    if ((intptr_t)frame <= neighbour) _exit(3);
    return depth == INT32_MAX ? 0 : descend(neighbour, depth + 1) + frame[0];
}

JNIEXPORT void JNICALL Java_Overflow_overflow(JNIEnv *env, jclass type, jlong neighbour) {
    descend(neighbour, 0);
}
