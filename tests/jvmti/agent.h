/* What the agents of these tests share. Each prints what it sees, for comparison with HotSpot. */
#include <jvmti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jvmtiEnv *ti;

#define SAY(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))
/* Calls a function and gives its error code. */
#define TRY(function, ...) (*ti)->function(ti __VA_OPT__(,) __VA_ARGS__)
/* Calls a function that must succeed. */
#define DO(function, ...) check(#function, TRY(function, __VA_ARGS__))
#define JNI(function, ...) (*jni)->function(jni, __VA_ARGS__)
#define ENABLE(event, thread) DO(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_##event, thread)
#define DISABLE(event, thread) DO(SetEventNotificationMode, JVMTI_DISABLE, JVMTI_EVENT_##event, thread)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_##name(JNIEnv *jni, jclass own, ##__VA_ARGS__)

static inline void check(const char *function, jvmtiError error) {
    if (error != JVMTI_ERROR_NONE) {
        SAY("%s failed with %d", function, error);
        _Exit(1);
    }
}

static inline void start(JavaVM *vm, jvmtiCapabilities capabilities, jvmtiEventCallbacks callbacks) {
    check("GetEnv", (*vm)->GetEnv(vm, (void **)&ti, JVMTI_VERSION));
    DO(AddCapabilities, &capabilities);
    DO(SetEventCallbacks, &callbacks, sizeof callbacks);
}

static inline char *class_name(jclass class) {
    char *name;
    DO(GetClassSignature, class, &name, NULL);
    return name;
}

static inline char *method_name(jmethodID method) {
    char *name;
    DO(GetMethodName, method, &name, NULL, NULL);
    return name;
}

static inline char *thread_name(jthread thread) {
    jvmtiThreadInfo info;
    DO(GetThreadInfo, thread, &info);
    return info.name;
}

static inline int starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Prints a thread's state, and those of its frames whose class's signature begins with `prefix`. */
static inline void show_thread(jthread thread, const char *prefix) {
    jvmtiFrameInfo frames[64];
    jint state, count, total;
    DO(GetThreadState, thread, &state);
    /* HotSpot 21 calls a suspended virtual thread runnable even while it waits. */
    if (state & JVMTI_THREAD_STATE_WAITING) state &= ~JVMTI_THREAD_STATE_RUNNABLE;
    SAY("%s: state %#x", thread_name(thread), state);
    if (!(state & JVMTI_THREAD_STATE_ALIVE)) {
        SAY("  frames: error %d", TRY(GetFrameCount, thread, &total));
        return;
    }
    DO(GetStackTrace, thread, 0, 64, frames, &count);
    for (int depth = 0; depth < count; depth++) {
        jclass class;
        DO(GetMethodDeclaringClass, frames[depth].method, &class);
        if (starts_with(class_name(class), prefix)) {
            /* HotSpot's interpreter is past a `monitorenter` while it waits there. */
            SAY("  %d: %s at %ld", depth, method_name(frames[depth].method), depth ? (long)frames[depth].location : 0);
        }
    }
}
