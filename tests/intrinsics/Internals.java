import java.lang.invoke.MethodHandles.Lookup;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Reaches the private parts of the packages that the test opens. */
final class Internals {
  static final Lookup TRUSTED = (Lookup) read(Lookup.class, null, "IMPL_LOOKUP");
  static final Object UNSAFE = read(named("jdk.internal.misc.Unsafe"), null, "theUnsafe");

  private Internals() {}

  static Class<?> named(String name) {
    try {
      return Class.forName(name);
    } catch (ClassNotFoundException e) {
      throw new AssertionError(e);
    }
  }

  static Object read(Class<?> holder, Object object, String name) {
    try {
      Field field = holder.getDeclaredField(name);
      field.setAccessible(true);
      return field.get(object);
    } catch (NoSuchFieldException e) {
      return read(holder.getSuperclass(), object, name);
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  /** Calls the method that has this name and this many parameters. */
  static Object call(Class<?> holder, Object receiver, String name, Object... arguments)
      throws ReflectiveOperationException {
    for (Method method : holder.getDeclaredMethods()) {
      if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
        method.setAccessible(true);
        return method.invoke(receiver, arguments);
      }
    }
    throw new NoSuchMethodException(name);
  }

  static Object construct(String name, Object... arguments) throws ReflectiveOperationException {
    for (Constructor<?> constructor : named(name).getDeclaredConstructors()) {
      if (constructor.getParameterCount() == arguments.length) {
        constructor.setAccessible(true);
        return constructor.newInstance(arguments);
      }
    }
    throw new NoSuchMethodException(name);
  }

  static Object allocate(Class<?> type) throws ReflectiveOperationException {
    return UNSAFE.getClass().getMethod("allocateInstance", Class.class).invoke(UNSAFE, type);
  }
}
