/* Virtual threads: their events, stacks and suspension. */
#include "../agent.h"

static int starts, ends;

NATIVE(void, Virtual_show, jthread thread) {
    jvmtiThreadInfo info;
    jvmtiThreadGroupInfo group;
    void *data = NULL;
    show_thread(thread, "LVirtual;");
    DO(GetThreadInfo, thread, &info);
    if (!info.thread_group) return;
    DO(GetThreadGroupInfo, info.thread_group, &group);
    TRY(GetThreadLocalStorage, thread, &data);
    SAY("  in %s, priority %d, daemon %d, has %s", group.name, info.priority, info.is_daemon, data ? (char *)data : "nothing");
}

NATIVE(jint, Virtual_suspend, jthread thread) {
    return TRY(SuspendThread, thread);
}

NATIVE(jint, Virtual_resume, jthread thread) {
    return TRY(ResumeThread, thread);
}

NATIVE(jint, Virtual_suspendAll, jthread except) {
    return TRY(SuspendAllVirtualThreads, 1, &except);
}

NATIVE(jint, Virtual_resumeAll) {
    return TRY(ResumeAllVirtualThreads, 0, NULL);
}

NATIVE(jint, Virtual_starts) {
    return __atomic_load_n(&starts, __ATOMIC_SEQ_CST);
}

NATIVE(jint, Virtual_ends) {
    return __atomic_load_n(&ends, __ATOMIC_SEQ_CST);
}

static void JNICALL started(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    DO(SetThreadLocalStorage, NULL, thread_name(thread));
    __atomic_fetch_add(&starts, JNI(IsVirtualThread, thread), __ATOMIC_SEQ_CST);
}

static void JNICALL ending(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    __atomic_fetch_add(&ends, JNI(IsVirtualThread, thread), __ATOMIC_SEQ_CST);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    start(vm, (jvmtiCapabilities){.can_support_virtual_threads = 1, .can_suspend = 1},
          (jvmtiEventCallbacks){.VirtualThreadStart = started, .VirtualThreadEnd = ending});
    ENABLE(VIRTUAL_THREAD_START, NULL);
    ENABLE(VIRTUAL_THREAD_END, NULL);
    return 0;
}
