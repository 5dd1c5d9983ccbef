/* A host with hooks and a fault handler of its own. It ends the VM in the way that its second argument names. */
#include <jni.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static jint print_hook(FILE *stream, const char *format, va_list arguments) {
  printf("hook for %s: ", stream == stderr ? "errors" : "output");
  return vprintf(format, arguments);
}

static void exit_hook(jint status) { printf("exit hook: %d\n", (int)status); }

static void on_fault(int signal) { _exit(signal == SIGSEGV || signal == SIGBUS ? 70 : 71); }

int main(int count, char **arguments) {
  (void)count;
  setvbuf(stdout, NULL, _IONBF, 0);
  signal(SIGSEGV, on_fault);
  signal(SIGBUS, on_fault);
  JavaVMOption options[] = {{arguments[1], NULL}, {"vfprintf", print_hook}, {"exit", exit_hook}, {"-Xcheck:jni", NULL}};
  JavaVMInitArgs settings = {JNI_VERSION_10, 4, options, JNI_FALSE};
  JavaVM *vm;
  JNIEnv *env;
  if (JNI_CreateJavaVM(&vm, (void **)&env, &settings) != JNI_OK) return 3;
  if (strcmp(arguments[2], "fault") == 0) *(volatile int *)options[0].extraInfo = 1;
  if (strcmp(arguments[2], "exit") == 0) {
    jclass system = (*env)->FindClass(env, "java/lang/System");
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "exit", "(I)V"), 9);
  }
  printf("DestroyJavaVM: %d\n", (int)(*vm)->DestroyJavaVM(vm));
  jsize vms;
  JNI_GetCreatedJavaVMs(NULL, 0, &vms);
  printf("VMs: %d\n", (int)vms);
  printf("again: %d\n", (int)JNI_CreateJavaVM(&vm, (void **)&env, &settings));
  return 0;
}
