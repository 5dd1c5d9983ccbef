/* A profiler that calls Java for each sample, and keeps the IDs of methods after their classes have gone. */
#include "agent.h"

static jclass profiler;
static jmethodID callback;
static _Thread_local int is_sampled;

static void JNICALL sampled(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
    if (is_sampled) {
        is_sampled = 0;
        JNI(CallStaticVoidMethod, profiler, callback);
        is_sampled = 1;
    }
}

NATIVE(void, Profiler_sample, jboolean is_enabled) {
    profiler = JNI(NewGlobalRef, own);
    callback = JNI(GetStaticMethodID, own, "sampled", "()V");
    is_sampled = is_enabled;
    DO(SetHeapSamplingInterval, 64 << 10);
    DO(SetEventNotificationMode, is_enabled ? JVMTI_ENABLE : JVMTI_DISABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
}

NATIVE(jlong, Profiler_idOfWork, jclass plugin) {
    jmethodID work = JNI(GetStaticMethodID, plugin, "work", "()V");
    JNI(CallStaticVoidMethod, plugin, work);
    return (jlong)work;
}

NATIVE(jboolean, Profiler_isValid, jlong id) {
    char *name;
    return TRY(GetMethodName, (jmethodID)id, &name, NULL, NULL) == JVMTI_ERROR_NONE;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    start(vm, (jvmtiCapabilities){.can_generate_sampled_object_alloc_events = 1},
          (jvmtiEventCallbacks){.SampledObjectAlloc = sampled});
    return 0;
}
