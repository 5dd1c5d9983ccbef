import java.lang.invoke.MethodType;
import java.lang.reflect.Modifier;

/** A method to call, and the type at the call. */
record Target(Class<?> holder, String name, MethodType callType, boolean isStatic) {
  /** Takes text such as {@code java/lang/Math.abs(I)I}, and the call's descriptor if that is another. */
  static Target parse(String method, String callDescriptor) throws ReflectiveOperationException {
    int dot = method.indexOf('.');
    int open = method.indexOf('(');
    Class<?> holder = Class.forName(method.substring(0, dot).replace('/', '.'));
    String name = method.substring(dot + 1, open);
    MethodType declared = MethodType.fromMethodDescriptorString(method.substring(open), null);
    boolean isStatic =
        !name.equals("<init>")
            && Modifier.isStatic(holder.getDeclaredMethod(name, declared.parameterArray()).getModifiers());
    MethodType callType = callDescriptor == null ? declared : MethodType.fromMethodDescriptorString(callDescriptor, null);
    return new Target(holder, name, callType, isStatic);
  }

  boolean isConstructor() {
    return name.equals("<init>");
  }

  /** The type with the receiver as its first parameter. A constructor returns its object instead. */
  MethodType type() {
    if (isConstructor()) {
      return callType.changeReturnType(holder);
    }
    return isStatic ? callType : callType.insertParameterTypes(0, holder);
  }
}
