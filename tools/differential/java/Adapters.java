import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;

/** Each of these wraps a method handle in others, and keeps its type and what it does. */
public final class Adapters {
  private Adapters() {}

  public static MethodHandle boxing(MethodHandle target) {
    return target.asType(target.type().generic()).asType(target.type());
  }

  public static MethodHandle padded(MethodHandle target) {
    return MethodHandles.insertArguments(MethodHandles.dropArguments(target, 0, long.class), 0, 7L);
  }

  public static MethodHandle guarded(MethodHandle target) throws ReflectiveOperationException {
    MethodType type = MethodType.methodType(boolean.class, int.class);
    MethodHandle isOdd = MethodHandles.lookup().findStatic(Program.class, "isOdd", type);
    return MethodHandles.guardWithTest(MethodHandles.insertArguments(isOdd, 0, 0), padded(target), target);
  }

  public static MethodHandle throughCallSite(MethodHandle target) {
    return new MutableCallSite(target).dynamicInvoker();
  }
}
