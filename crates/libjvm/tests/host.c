/* Starts a VM, calls it from two threads, and ends it. The arguments are the VM's options. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

static void print_property(JNIEnv *env, const char *name) {
  jclass system = (*env)->FindClass(env, "java/lang/System");
  jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
  jstring value = (*env)->CallStaticObjectMethod(env, system, get, (*env)->NewStringUTF(env, name));
  const char *text = (*env)->GetStringUTFChars(env, value, NULL);
  printf("%s=%.5s\n", name, text);
  (*env)->ReleaseStringUTFChars(env, value, text);
}

static void *on_other_thread(void *unused) {
  JavaVM *vm;
  JNIEnv *env;
  jsize count;
  JNI_GetCreatedJavaVMs(&vm, 1, &count);
  (*vm)->AttachCurrentThread(vm, (void **)&env, NULL);
  print_property(env, "given");
  (*vm)->DetachCurrentThread(vm);
  return unused;
}

int main(int count, char **arguments) {
  JavaVMOption options[8];
  for (int index = 1; index < count; index++) options[index - 1].optionString = arguments[index];
  JavaVMInitArgs settings = {JNI_VERSION_10, count - 1, options, JNI_FALSE};
  JavaVM *vm, *second;
  JNIEnv *env, *second_env;
  if (JNI_GetDefaultJavaVMInitArgs(&settings) != JNI_OK) return 2;
  if (JNI_CreateJavaVM(&vm, (void **)&env, &settings) != JNI_OK) return 3;
  print_property(env, "java.vm.name");
  printf("second=%d\n", (int)JNI_CreateJavaVM(&second, (void **)&second_env, &settings));
  pthread_t thread;
  pthread_create(&thread, NULL, on_other_thread, NULL);
  pthread_join(thread, NULL);
  return (*vm)->DestroyJavaVM(vm);
}
