// The native half of Tool.java.

#include <jvmti.h>
#include <string.h>

static jvmtiEnv* jvmti;
static jboolean has_seen_object;

static void JNICALL hook(jvmtiEnv* env, JNIEnv* jni, jclass redefined, jobject loader, const char* name, jobject domain,
                         jint length, const unsigned char* bytes, jint* new_length, unsigned char** new_bytes) {
  if (name == NULL) return;
  if (strcmp(name, "java/lang/Object") == 0) has_seen_object = JNI_TRUE;
  // Changes the message of a class that is loaded before any Java code runs.
  if (strcmp(name, "java/lang/String") != 0) return;
  const char old[] = "count is negative";
  for (jint at = 0; at + (jint) sizeof old < length; at++) {
    if (memcmp(bytes + at, old, sizeof old - 1) != 0) continue;
    (*env)->Allocate(env, length, new_bytes);
    memcpy(*new_bytes, bytes, length);
    memcpy(*new_bytes + at, "COUNT", 5);
    *new_length = length;
    return;
  }
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  (*vm)->GetEnv(vm, (void**) &jvmti, JVMTI_VERSION_9);
  jvmtiCapabilities wanted = {
    .can_generate_all_class_hook_events = 1, .can_generate_early_class_hook_events = 1, .can_redefine_classes = 1};
  jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = hook};
  return (*jvmti)->AddCapabilities(jvmti, &wanted) | (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)
      | (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
}

JNIEXPORT jboolean JNICALL Java_Tool_hasSeenObject(JNIEnv* jni, jclass tool) { return has_seen_object; }

JNIEXPORT jint JNICALL Java_Tool_askToRetransform(JNIEnv* jni, jclass tool) {
  jvmtiCapabilities wanted = {.can_retransform_classes = 1};
  return (*jvmti)->AddCapabilities(jvmti, &wanted);
}

JNIEXPORT jboolean JNICALL Java_Tool_isCallerObsolete(JNIEnv* jni, jclass tool) {
  jmethodID method;
  jlocation location;
  jboolean is_obsolete;
  (*jvmti)->GetFrameLocation(jvmti, NULL, 1, &method, &location);
  (*jvmti)->IsMethodObsolete(jvmti, method, &is_obsolete);
  return is_obsolete;
}

JNIEXPORT jint JNICALL Java_Tool_callThroughFirstId(JNIEnv* jni, jclass tool, jclass holder) {
  static jmethodID value;
  if (value == NULL) value = (*jni)->GetStaticMethodID(jni, holder, "value", "()I");
  return (*jni)->CallStaticIntMethod(jni, holder, value);
}

JNIEXPORT jint JNICALL Java_Wrapped1_found(JNIEnv* jni, jclass wrapped) { return 1; }

static jint JNICALL registered(JNIEnv* jni, jclass wrapped) { return 2; }

JNIEXPORT void JNICALL Java_Tool_register(JNIEnv* jni, jclass tool, jclass wrapped) {
  JNINativeMethod method = {"registered", "()I", (void*) registered};
  (*jni)->RegisterNatives(jni, wrapped, &method, 1);
}
