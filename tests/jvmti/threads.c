/* Threads' states, stacks and monitors; suspending and signalling them. */
#include "agent.h"

static jobject watched;

static const char *text_of(JNIEnv *jni, jobject string) {
    return string ? JNI(GetStringUTFChars, string, NULL) : "none";
}

NATIVE(void, Threads_show, jthread thread) {
    jvmtiMonitorStackDepthInfo *owned;
    jobject contended;
    jint count;
    show_thread(thread, "LThreads");
    if (TRY(GetOwnedMonitorStackDepthInfo, thread, &count, &owned) != JVMTI_ERROR_NONE) return;
    for (int i = 0; i < count; i++) SAY("  holds %s at %d", text_of(jni, owned[i].monitor), owned[i].stack_depth);
    DO(GetCurrentContendedMonitor, thread, &contended);
    SAY("  contends for %s", text_of(jni, contended));
}

NATIVE(void, Threads_showUsage, jobject lock) {
    jvmtiMonitorUsage usage;
    DO(GetObjectMonitorUsage, lock, &usage);
    SAY("%s: owner %s, %d times, %d to be notified", text_of(jni, lock), usage.owner ? thread_name(usage.owner) : "none",
        usage.entry_count, usage.notify_waiter_count);
}

NATIVE(void, Threads_showStacks, jthread thread) {
    jvmtiFrameInfo oldest;
    jvmtiStackInfo *all, *one;
    jvmtiThreadInfo info;
    jvmtiThreadGroupInfo group;
    jthread *threads;
    jthreadGroup *groups;
    jint count, group_count;
    jlong time;
    DO(GetStackTrace, thread, -1, 1, &oldest, &count);
    SAY("oldest: %s; beyond: %d", method_name(oldest.method), TRY(GetStackTrace, thread, 60, 1, &oldest, &count));
    SAY("no such frame: %d", TRY(GetFrameLocation, thread, 60, &oldest.method, &oldest.location));
    SAY("no thread: %d", TRY(GetFrameCount, own, &count));
    DO(GetThreadListStackTraces, 1, &thread, 3, &one);
    DO(GetAllStackTraces, 3, &all, &count);
    for (int i = 0; i < count; i++) {
        if (JNI(IsSameObject, all[i].thread, thread)) {
            SAY("among all: %#x with %d frames, the same: %d", all[i].state, all[i].frame_count,
                memcmp(all[i].frame_buffer, one->frame_buffer, 3 * sizeof oldest) == 0);
        }
    }
    DO(GetThreadInfo, thread, &info);
    DO(GetThreadGroupInfo, info.thread_group, &group);
    DO(GetThreadGroupChildren, group.parent, &count, &threads, &group_count, &groups);
    SAY("priority %d, daemon %d, in %s, the only subgroup: %d", info.priority, info.is_daemon, group.name,
        group_count == 1 && JNI(IsSameObject, groups[0], info.thread_group));
    DO(GetThreadCpuTime, thread, &time);
    SAY("has run: %d", time > 0);
}

NATIVE(jint, Threads_suspend, jthread thread) {
    return TRY(SuspendThread, thread);
}

NATIVE(jint, Threads_resume, jthread thread) {
    return TRY(ResumeThread, thread);
}

NATIVE(jint, Threads_stop, jthread thread, jobject exception) {
    return TRY(StopThread, thread, exception);
}

NATIVE(jint, Threads_interrupt, jthread thread) {
    return TRY(InterruptThread, thread);
}

NATIVE(void, Threads_watch, jobject lock) {
    watched = JNI(NewGlobalRef, lock);
}

static void tell(JNIEnv *jni, jthread thread, jobject lock, const char *event, long detail) {
    if (watched && JNI(IsSameObject, lock, watched)) SAY("%s: %s %ld", thread_name(thread), event, detail);
}

static void JNICALL contending(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject lock) {
    tell(jni, thread, lock, "contends", 0);
    if (watched && JNI(IsSameObject, lock, watched)) {
        jclass class = JNI(FindClass, "Threads");
        JNI(SetStaticBooleanField, class, JNI(GetStaticFieldID, class, "hasContended", "Z"), 1);
    }
}

static void JNICALL entered(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject lock) {
    tell(jni, thread, lock, "has entered", 0);
}

static void JNICALL waiting(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject lock, jlong timeout) {
    tell(jni, thread, lock, "waits", timeout);
}

static void JNICALL waited(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject lock, jboolean has_timed_out) {
    tell(jni, thread, lock, "has waited", has_timed_out);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    start(vm,
          (jvmtiCapabilities){.can_suspend = 1, .can_signal_thread = 1, .can_get_owned_monitor_stack_depth_info = 1,
                              .can_get_current_contended_monitor = 1, .can_get_monitor_info = 1,
                              .can_generate_monitor_events = 1, .can_get_thread_cpu_time = 1},
          (jvmtiEventCallbacks){.MonitorContendedEnter = contending, .MonitorContendedEntered = entered,
                                .MonitorWait = waiting, .MonitorWaited = waited});
    ENABLE(MONITOR_CONTENDED_ENTER, NULL);
    ENABLE(MONITOR_CONTENDED_ENTERED, NULL);
    ENABLE(MONITOR_WAIT, NULL);
    ENABLE(MONITOR_WAITED, NULL);
    return 0;
}
