/* The natives of Main.java. */
#include <jni.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NATIVE(type, name, ...) \
    JNIEXPORT type JNICALL Java_Main_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)
#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define PRIMITIVES(X) \
    X(Boolean, "z", "Z") X(Byte, "b", "B") X(Char, "c", "C") X(Short, "s", "S") \
    X(Int, "i", "I") X(Long, "j", "J") X(Float, "f", "F") X(Double, "d", "D")

static JavaVM *java_vm;
static jclass base;
static jobject strong, weak;
static int load_count;

__attribute__((format(printf, 2, 3))) static jstring format(JNIEnv *env, const char *pattern, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return JNI(NewStringUTF, text);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    java_vm = vm;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    base = JNI(NewGlobalRef, JNI(FindClass, "Main$Base"));
    load_count++;
    return JNI_VERSION_1_8;
}

NATIVE(jint, onLoadCount) { return load_count; }

NATIVE(jstring, fieldCorners, jobject derived, jclass implementer) {
    jclass class = JNI(GetObjectClass, derived);
    jint hidden = JNI(GetIntField, derived, JNI(GetFieldID, class, "i", "I"));
    jint constant = JNI(GetStaticIntField, implementer, JNI(GetStaticFieldID, implementer, "INHERITED", "I"));
    jfieldID flag = JNI(GetFieldID, class, "z", "Z");
    JNI(SetBooleanField, derived, flag, 2);
    return format(env, "%d %d %d", hidden, constant, JNI(GetBooleanField, derived, flag));
}

NATIVE(jstring, deleteTwice) {
    jstring first = JNI(NewStringUTF, "first");
    JNI(DeleteLocalRef, first);
    jstring second = JNI(NewStringUTF, "second");
    JNI(DeleteLocalRef, first);
    return second;
}

NATIVE(jstring, popWithoutPush) {
    jstring kept = JNI(NewStringUTF, "kept");
    JNI(PopLocalFrame, NULL);
    JNI(NewStringUTF, "later");
    return kept;
}

NATIVE(jobjectArray, emptyArrayOf, jclass component) { return JNI(NewObjectArray, 0, component, NULL); }

NATIVE(jboolean, unconstructedStringHasNoText) {
    jstring string = JNI(AllocObject, JNI(FindClass, "java/lang/String"));
    return JNI(GetStringChars, string, NULL) == NULL && JNI(GetStringUTFChars, string, NULL) == NULL;
}

NATIVE(jstring, criticalString, jstring text) {
    jboolean is_copy;
    const jchar *units = JNI(GetStringCritical, text, &is_copy);
    jchar second = units[1];
    JNI(ReleaseStringCritical, text, units);
    return format(env, "%d %d", second, is_copy);
}

NATIVE(jstring, spill, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jobject l, jfloat f1, jdouble d1,
       jfloat f2, jdouble d2, jfloat f3, jdouble d3, jfloat f4, jdouble d4, jfloat f5, jbyte last) {
    return format(env, "%d %d %d %d %d %lld %d %g %g %g %g %g %g %g %g %g %d", z, b, c, s, i, (long long)j,
                  JNI(GetStringLength, l), f1, d1, f2, d2, f3, d3, f4, d4, f5, last);
}

NATIVE(jfloat, mix, jfloat f, jint i, jdouble d, jlong j) { return (jfloat)(f * i + d * j); }
NATIVE(jbyte, narrowByte, jint value) { return (jbyte)value; }
NATIVE(jchar, narrowChar, jint value) { return (jchar)value; }
NATIVE(jboolean, narrowBoolean, jint value) { return (jboolean)value; }
NATIVE(jint, over__I, jint value) { return value; }
NATIVE(jint, over___3Ljava_lang_String_2, jobjectArray value) { return JNI(GetArrayLength, value); }
NATIVE(jint, odd_1name_00024_000e9) { return 7; }

static jint twice(JNIEnv *env, jclass self, jint value) { return 2 * value; }

NATIVE(jint, register, jboolean valid) {
    JNINativeMethod method = {"registered", valid ? "(I)I" : "(J)I", (void *)twice};
    return JNI(RegisterNatives, self, &method, 1);
}

NATIVE(void, unregister) { JNI(UnregisterNatives, self); }

static jboolean holds_lock(JNIEnv *env, jobject lock) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    return JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z"), lock);
}

NATIVE(jboolean, holdsOwnLock) { return holds_lock(env, self); }

static jint supply(JNIEnv *env, jobject action) {
    return action ? JNI(CallIntMethod, action, JNI(GetMethodID, JNI(GetObjectClass, action), "getAsInt", "()I")) : -1;
}

NATIVE(jint, underOwnLock, jobject action) { return supply(env, action); }

NATIVE(jint, underClassLock, jobject action) { return supply(env, action); }

NATIVE(void, deleteSelf) { JNI(DeleteLocalRef, self); }

NATIVE(jboolean, lockAndCheck, jobject lock) {
    JNI(MonitorEnter, lock);
    jboolean held = holds_lock(env, lock);
    return JNI(MonitorExit, lock) == 0 && held;
}

NATIVE(void, lockForGood, jobject lock) { JNI(MonitorEnter, lock); }

static jobject call_with_list(JNIEnv *env, jmethodID method, ...) {
    va_list arguments;
    va_start(arguments, method);
    jobject result = JNI(CallStaticObjectMethodV, base, method, arguments);
    va_end(arguments);
    return result;
}

NATIVE(jstring, call, jint form) {
    jmethodID all = JNI(GetStaticMethodID, base, "all", "(ZBCSIJFDLjava/lang/Object;FJ)Ljava/lang/String;");
    const jlong big = -((jlong)1 << 40);
    jvalue values[] = {{.z = 1}, {.b = -2}, {.c = 65000}, {.s = -4}, {.i = -5}, {.j = big},
                       {.f = 7.5f}, {.d = 8.25}, {.l = self}, {.f = -1}, {.j = big}};
    switch (form) {
    case 0: return JNI(CallStaticObjectMethod, base, all, 1, -2, 65000, -4, -5, big, 7.5f, 8.25, self, -1.0f, big);
    case 1: return call_with_list(env, all, 1, -2, 65000, -4, -5, big, 7.5f, 8.25, NULL, -1.0f, big);
    default: return JNI(CallStaticObjectMethodA, base, all, values);
    }
}

NATIVE(jstring, dispatch, jobject target) {
    const char *descriptor = "()Ljava/lang/String;";
    jmethodID who = JNI(GetMethodID, base, "who", descriptor), greet = JNI(GetMethodID, base, "greet", descriptor);
    jstring answers[] = {JNI(CallObjectMethod, target, who), JNI(CallNonvirtualObjectMethod, target, base, who),
                         JNI(CallObjectMethodA, target, greet, NULL),
                         JNI(CallNonvirtualObjectMethodA, target, base, greet, NULL)};
    char texts[4][16];
    for (int i = 0; i < 4; i++) JNI(GetStringUTFRegion, answers[i], 0, JNI(GetStringLength, answers[i]), texts[i]);
    return format(env, "%s %s %s %s", texts[0], texts[1], texts[2], texts[3]);
}

NATIVE(jdouble, sumResults, jobject target) {
    jdouble sum = JNI(CallStaticFloatMethod, base, JNI(GetStaticMethodID, base, "half", "(F)F"), 0.25f);
#define ADD(Type, name, code) sum += JNI(Call##Type##Method, target, JNI(GetMethodID, base, name, "()" code));
    PRIMITIVES(ADD)
    return sum;
}

NATIVE(jobject, construct, jint form) {
    jmethodID constructor = JNI(GetMethodID, base, "<init>", "(ID)V");
    jvalue values[] = {{.i = 3}, {.d = 4.5}};
    switch (form) {
    case 0: return JNI(NewObject, base, constructor, 1, 2.5);
    case 1: return JNI(NewObjectA, base, constructor, values);
    default: return JNI(AllocObject, base);
    }
}

NATIVE(void, copyFieldsToStatics, jobject from) {
#define TO_STATIC(Type, name, code) \
    JNI(SetStatic##Type##Field, base, JNI(GetStaticFieldID, base, "s" name, code), \
        JNI(Get##Type##Field, from, JNI(GetFieldID, base, name, code)));
    PRIMITIVES(TO_STATIC) TO_STATIC(Object, "l", "Ljava/lang/Object;")
}

NATIVE(void, copyStaticsToFields, jobject to) {
    jclass derived = JNI(FindClass, "Main$Derived");
#define TO_FIELD(Type, name, code) \
    JNI(Set##Type##Field, to, JNI(GetFieldID, derived, name, code), \
        JNI(GetStatic##Type##Field, derived, JNI(GetStaticFieldID, derived, "s" name, code)));
    PRIMITIVES(TO_FIELD) TO_FIELD(Object, "l", "Ljava/lang/Object;")
}

NATIVE(jstring, strings, jstring text) {
    const char *utf = JNI(GetStringUTFChars, text, NULL);
    const jchar *units = JNI(GetStringChars, text, NULL);
    jchar second;
    JNI(GetStringRegion, text, 1, 1, &second);
    jstring result = format(env, "%d %d %zu %d %d %d", JNI(GetStringLength, text), JNI(GetStringUTFLength, text),
                            strlen(utf), units[0], second, JNI(GetStringLength, JNI(NewStringUTF, utf)));
    JNI(ReleaseStringChars, text, units);
    JNI(ReleaseStringUTFChars, text, utf);
    return result;
}

NATIVE(jstring, reverse, jstring text) {
    jchar reversed[16];
    jsize length = JNI(GetStringLength, text);
    const jchar *units = JNI(GetStringCritical, text, NULL);
    for (jsize i = 0; i < length; i++) reversed[i] = units[length - 1 - i];
    JNI(ReleaseStringCritical, text, units);
    return JNI(NewString, reversed, length);
}

NATIVE(jobjectArray, arrays, jintArray numbers) {
    jint *elements = JNI(GetIntArrayElements, numbers, NULL);
    elements[0] = 10;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_COMMIT);
    elements[1] = 20;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_ABORT);

    jobjectArray all = JNI(NewObjectArray, 10, JNI(FindClass, "java/lang/Object"), self);
    jsize count = 0;
#define FILL(Type, type) { \
        type values[2] = {1, 0}; \
        type##Array array = JNI(New##Type##Array, 3); \
        JNI(Set##Type##ArrayRegion, array, 1, 2, values); \
        JNI(Get##Type##ArrayRegion, array, 0, 2, values); \
        type *copy = JNI(Get##Type##ArrayElements, array, NULL); \
        copy[2] = values[1]; \
        JNI(Release##Type##ArrayElements, array, copy, 0); \
        JNI(SetObjectArrayElement, all, count++, array); \
    }
    FILL(Boolean, jboolean) FILL(Byte, jbyte) FILL(Char, jchar) FILL(Short, jshort)
    FILL(Int, jint) FILL(Long, jlong) FILL(Float, jfloat) FILL(Double, jdouble)
    JNI(SetObjectArrayElement, all, count, JNI(GetObjectArrayElement, all, 4));
    return all;
}

NATIVE(void, provoke, jint fault) {
    jint scratch[4];
    switch (fault) {
    case 0: JNI(FindClass, "no/Such"); break;
    case 1: JNI(GetMethodID, base, "half", "(F)F"); break;
    case 2: JNI(GetFieldID, base, "i", "J"); break;
    case 3: JNI(GetIntArrayRegion, JNI(NewIntArray, 2), 1, 2, scratch); break;
    case 4: JNI(GetStringRegion, format(env, "ab"), -1, 1, (jchar *)scratch); break;
    case 5: JNI(SetObjectArrayElement, JNI(NewObjectArray, 1, base, NULL), 0, self); break;
    case 6: JNI(GetObjectArrayElement, JNI(NewObjectArray, 1, base, NULL), 1); break;
    case 7: JNI(NewIntArray, -1); break;
    case 8: JNI(AllocObject, JNI(FindClass, "java/lang/Number")); break;
    case 9: JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "from C"); break;
    case 10: JNI(MonitorExit, self); break;
    case 11: JNI(CallIntMethod, NULL, JNI(GetMethodID, base, "i", "()I")); break;
    case 12: JNI(Throw, JNI(AllocObject, JNI(FindClass, "java/lang/Error"))); break;
    default: JNI(GetStaticFieldID, base, "i", "I"); break;
    }
}

NATIVE(jthrowable, catchFromJava) {
    JNI(CallStaticVoidMethod, base, JNI(GetStaticMethodID, base, "fail", "()V"));
    jthrowable thrown = JNI(ExceptionCheck) ? JNI(ExceptionOccurred) : NULL;
    JNI(ExceptionClear);
    return thrown;
}

NATIVE(jstring, references, jobject object) {
    for (int i = 0; i < 100000; i++) JNI(DeleteLocalRef, JNI(NewByteArray, 1000));
    JNI(EnsureLocalCapacity, 2000);
    JNI(PushLocalFrame, 2000);
    for (int i = 0; i < 2000; i++) JNI(NewLocalRef, object);
    jobject local = JNI(PopLocalFrame, JNI(NewLocalRef, object));
    jobject global = JNI(NewGlobalRef, object), weak_global = JNI(NewWeakGlobalRef, object);
    jstring result = format(env, "%d %d %d %d %d %d", JNI(GetObjectRefType, local), JNI(GetObjectRefType, global),
                            JNI(GetObjectRefType, weak_global), JNI(GetObjectRefType, object),
                            JNI(IsSameObject, local, weak_global), JNI(IsSameObject, global, self));
    JNI(DeleteGlobalRef, global);
    JNI(DeleteWeakGlobalRef, weak_global);
    JNI(DeleteLocalRef, object);
    return result;
}

NATIVE(void, keep, jobject first, jobject second) {
    strong = JNI(NewGlobalRef, first);
    weak = JNI(NewWeakGlobalRef, second);
}

NATIVE(jobject, kept, jboolean is_strong) { return is_strong ? strong : weak; }

NATIVE(jlong, criticalSum, jintArray first, jintArray second) {
    jsize length = JNI(GetArrayLength, first);
    jint *from = JNI(GetPrimitiveArrayCritical, first, NULL), *to = JNI(GetPrimitiveArrayCritical, second, NULL);
    jint sum = 0;
    for (jsize i = 0; i < length; i++) to[i] = sum += from[i];
    JNI(ReleasePrimitiveArrayCritical, second, to, 0);
    JNI(ReleasePrimitiveArrayCritical, first, from, JNI_ABORT);
    return sum;
}

NATIVE(jstring, types) {
    jclass derived = JNI(FindClass, "Main$Derived"), greeter = JNI(FindClass, "Main$Greeter");
    JavaVM *vm;
    JNI(GetJavaVM, &vm);
    return format(env, "%d %d %d %d %d %d %d %d %x", JNI(IsSameObject, JNI(GetSuperclass, derived), base),
                  JNI(GetSuperclass, greeter) == NULL, JNI(IsAssignableFrom, derived, greeter),
                  JNI(IsAssignableFrom, base, derived), JNI(IsInstanceOf, NULL, base), JNI(IsInstanceOf, self, base),
                  JNI(IsSameObject, JNI(GetObjectClass, JNI(NewIntArray, 0)), JNI(FindClass, "[I")), vm == java_vm,
                  JNI(GetVersion));
}

NATIVE(jobjectArray, reflect, jobject method, jobject field) {
    jobject constructor = JNI(ToReflectedMethod, base, JNI(GetMethodID, base, "<init>", "()V"), JNI_FALSE);
    jobjectArray all = JNI(NewObjectArray, 3, JNI(FindClass, "java/lang/Object"), constructor);
    JNI(SetObjectArrayElement, all, 0, JNI(ToReflectedMethod, base, JNI(FromReflectedMethod, method), JNI_FALSE));
    JNI(SetObjectArrayElement, all, 1, JNI(ToReflectedField, base, JNI(FromReflectedField, field), JNI_TRUE));
    return all;
}

NATIVE(jclass, define, jbyteArray bytes, jobject loader) {
    jbyte *elements = JNI(GetByteArrayElements, bytes, NULL);
    jclass defined = JNI(DefineClass, NULL, loader, elements, JNI(GetArrayLength, bytes));
    JNI(ReleaseByteArrayElements, bytes, elements, JNI_ABORT);
    return defined;
}

NATIVE(jobject, moduleOf, jclass type) { return JNI(GetModule, type); }

NATIVE(jobject, wrapNativeMemory) {
    static char memory[] = {1, 2, 3};
    return JNI(NewDirectByteBuffer, memory, sizeof memory);
}

NATIVE(jlong, firstByteAndCapacity, jobject buffer) {
    const char *bytes = JNI(GetDirectBufferAddress, buffer);
    return (bytes ? 100 * bytes[0] : 0) + JNI(GetDirectBufferCapacity, buffer);
}

struct task {
    jobject runnable;
    jboolean is_daemon;
    jint status_before;
};

static void *run_task(void *argument) {
    struct task *task = argument;
    JNIEnv *env;
    JavaVMAttachArgs options = {JNI_VERSION_1_8, "from C", NULL};
    task->status_before = (*java_vm)->GetEnv(java_vm, (void **)&env, JNI_VERSION_1_8);
    (task->is_daemon ? (*java_vm)->AttachCurrentThreadAsDaemon : (*java_vm)->AttachCurrentThread)(java_vm, (void **)&env, &options);
    JNI(CallVoidMethod, task->runnable, JNI(GetMethodID, JNI(FindClass, "java/lang/Runnable"), "run", "()V"));
    task->status_before += 10 * (JNI(FindClass, "Main") != NULL);
    (*java_vm)->DetachCurrentThread(java_vm);
    return NULL;
}

NATIVE(jint, runOnNativeThread, jobject runnable, jboolean is_daemon) {
    struct task task = {JNI(NewGlobalRef, runnable), is_daemon, 0};
    pthread_t thread;
    pthread_create(&thread, NULL, run_task, &task);
    pthread_join(thread, NULL);
    JNI(DeleteGlobalRef, task.runnable);
    return task.status_before;
}

NATIVE(jint, recurse, jint depth) {
    return JNI(CallStaticIntMethod, self, JNI(GetStaticMethodID, self, "recurseFromNative", "(I)I"), depth);
}

JNIEXPORT void JNICALL Java_Crash_crash(JNIEnv *env, jclass type, jboolean by_fault) {
  static int *volatile wild = (int *)0x18;
  if (by_fault) *wild = 1;
  JNI(FatalError, "giving up");
}
