/* Phases, properties, and the events of threads, classes and natives. */
#include "agent.h"

static jrawMonitorID lock;
static int has_run;

static void show_phase(const char *event) {
    jvmtiPhase phase;
    DO(GetPhase, &phase);
    SAY("%s in phase %d", event, phase);
}

static void JNICALL run(jvmtiEnv *env, JNIEnv *jni, void *argument) {
    DO(RawMonitorEnter, lock);
    SAY("%s runs with %s", thread_name(NULL), (char *)argument);
    has_run = 1;
    DO(RawMonitorNotifyAll, lock);
    for (;;) DO(RawMonitorWait, lock, 0);
}

static void JNICALL vm_start(jvmtiEnv *env, JNIEnv *jni) {
    jint count;
    jthread *threads;
    show_phase("start");
    DO(SetThreadLocalStorage, NULL, "set before there was a thread");
    SAY("too early: %d", TRY(GetAllThreads, &count, &threads));
}

static void JNICALL vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    show_phase("init");
    SAY("on %s; too late: %d", thread_name(thread), TRY(SetSystemProperty, "given", "x"));
    jclass class = JNI(FindClass, "java/lang/Thread");
    jmethodID constructor = JNI(GetMethodID, class, "<init>", "(Ljava/lang/String;)V");
    jthread own = JNI(NewObject, class, constructor, JNI(NewStringUTF, "the agent's thread"));
    SAY("bad priority: %d", TRY(RunAgentThread, own, run, NULL, 11));
    DO(RawMonitorEnter, lock);
    DO(RunAgentThread, own, run, "its argument", JVMTI_THREAD_NORM_PRIORITY);
    while (!has_run) DO(RawMonitorWait, lock, 0);
    DO(RawMonitorExit, lock);
    SAY("not the owner: %d", TRY(RawMonitorExit, lock));
    ENABLE(THREAD_START, NULL);
    ENABLE(CLASS_LOAD, NULL);
    ENABLE(CLASS_PREPARE, NULL);
    ENABLE(NATIVE_METHOD_BIND, NULL);
}

static void JNICALL vm_death(jvmtiEnv *env, JNIEnv *jni) {
    show_phase("death");
}

static void JNICALL thread_start(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    if (starts_with(thread_name(thread), "worker")) SAY("%s starts", thread_name(thread));
    if (starts_with(thread_name(thread), "worker 1")) {
        DO(SetThreadLocalStorage, NULL, "kept");
        ENABLE(THREAD_END, thread);
    }
}

static void JNICALL thread_end(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    void *data;
    DO(GetThreadLocalStorage, thread, &data);
    SAY("%s ends, and has %s", thread_name(thread), (char *)data);
}

static void show_class(const char *event, jclass class) {
    jint status;
    DO(GetClassStatus, class, &status);
    if (starts_with(class_name(class), "LLife$") && !strstr(class_name(class), "Lambda")) {
        SAY("%s %s with status %d", event, class_name(class), status);
    }
}

static void JNICALL class_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) {
    show_class("load", class);
}

static void JNICALL class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) {
    show_class("prepare", class);
}

NATIVE(jint, Life_answer) {
    return 1;
}

static jint JNICALL other_answer(JNIEnv *jni, jclass class) {
    return 42;
}

static void JNICALL bind(jvmtiEnv *env, JNIEnv *jni, jthread thread, jmethodID method, void *address, void **other) {
    if (address == Java_Life_answer) *other = other_answer;
}

NATIVE(jint, Life_waitInterrupted) {
    DO(RawMonitorEnter, lock);
    jvmtiError error = TRY(RawMonitorWait, lock, 0);
    DO(RawMonitorExit, lock);
    return error;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiEnv *other;
    char *text;
    jint version;
    jvmtiCapabilities suspend = {.can_suspend = 1};
    start(vm, (jvmtiCapabilities){.can_generate_native_method_bind_events = 1, .can_suspend = 1,
                                  .can_generate_early_vmstart = 1},
          (jvmtiEventCallbacks){.VMStart = vm_start, .VMInit = vm_init, .VMDeath = vm_death, .ThreadStart = thread_start,
                                .ThreadEnd = thread_end, .ClassLoad = class_load, .ClassPrepare = class_prepare,
                                .NativeMethodBind = bind});
    show_phase(options);
    DO(GetVersionNumber, &version);
    SAY("version %#x; of the future: %d", version, (*vm)->GetEnv(vm, (void **)&other, version + 0x10000));
    (*vm)->GetEnv(vm, (void **)&other, JVMTI_VERSION_1_0);
    SAY("exclusive: %d", (*other)->AddCapabilities(other, &suspend));
    SAY("disposed of: %d", (*other)->DisposeEnvironment(other));
    DO(GetErrorName, TRY(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_OBJECT_FREE, NULL), &text);
    SAY("%s; no event: %d; null: %d", text, TRY(SetEventNotificationMode, JVMTI_ENABLE, 200, NULL), TRY(GetPhase, NULL));
    DO(GetSystemProperty, "given", &text);
    SAY("given: %s; unknown: %d", text, TRY(GetSystemProperty, "unknown", &text));
    DO(SetSystemProperty, "given", "changed");
    SAY("read-only: %d", TRY(SetSystemProperty, "java.vm.name", "mine"));
    DO(CreateRawMonitor, "lock", &lock);
    ENABLE(VM_START, NULL);
    ENABLE(VM_INIT, NULL);
    ENABLE(VM_DEATH, NULL);
    return strcmp(options, "fail") == 0;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    start(vm, (jvmtiCapabilities){0}, (jvmtiEventCallbacks){0});
    show_phase(options);
    return strcmp(options, "fail") == 0 ? 7 : 0;
}

JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *vm) {
    show_phase("unload");
}
