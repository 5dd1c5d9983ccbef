import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Modifier;
import java.util.function.Function;

/**
 * Makes a class that calls one method by a plain instruction, as the JDK does. It is a hidden nestmate of the method's
 * class, so the method may be private.
 */
final class Callers {
  /** What the compiler knows of an argument. */
  enum Passing {
    VARIABLE,
    /** It is cast to the class of the sample. */
    TYPED,
    /** It is read from a static final field. */
    CONSTANT
  }

  private static final String OBJECT = "Ljava/lang/Object;";
  private static final String LOOKUP = "Ljava/lang/invoke/MethodHandles$Lookup;";

  static int count;

  private Callers() {}

  /** Without passings, every argument is variable. */
  @SuppressWarnings("unchecked")
  static Function<Object[], Object> make(Target target, Passing[] passings, Object[] sample) throws Throwable {
    String name = ClassWriter.nameOf(target.holder()) + "$$Caller" + count++;
    ClassWriter writer = new ClassWriter(name, Function.class);
    MethodType type = target.type();
    for (int i = 0; passings != null && i < passings.length; i++) {
      if (passings[i] == Passing.CONSTANT) {
        writeConstant(writer, name, i, type.parameterType(i));
      }
    }
    writer.op(ClassWriter.RETURN).endMethod(Modifier.STATIC, "<clinit>", "()V");
    if (target.isConstructor()) {
      writer.type(ClassWriter.NEW, target.holder()).op(ClassWriter.DUP);
    }
    for (int i = 0; i < type.parameterCount(); i++) {
      Class<?> parameter = type.parameterType(i);
      Passing passing = passings == null ? Passing.VARIABLE : passings[i];
      if (passing == Passing.CONSTANT) {
        writer.member(ClassWriter.GETSTATIC, name, "constant" + i, parameter.descriptorString());
      } else {
        boolean isTyped = passing == Passing.TYPED && !parameter.isPrimitive() && isPublicInJdk(sample[i]);
        writeElement(writer.op(ClassWriter.ALOAD_1), i, isTyped ? sample[i].getClass() : parameter);
      }
    }
    writeCall(writer, target);
    writer.op(ClassWriter.ARETURN).endMethod(Modifier.PUBLIC, "apply", "(" + OBJECT + ")" + OBJECT);
    Lookup host = Internals.TRUSTED.in(target.holder());
    Object data = sample == null ? new Object[0] : sample;
    Lookup caller = host.defineHiddenClassWithClassData(writer.toBytes(), data, true, Lookup.ClassOption.NESTMATE);
    return (Function<Object[], Object>) Internals.allocate(caller.lookupClass());
  }

  private static boolean isPublicInJdk(Object value) {
    return value != null
        && value.getClass().getClassLoader() == null
        && Modifier.isPublic(value.getClass().getModifiers());
  }

  /** Declares a field, and sets it from the class's data. */
  private static void writeConstant(ClassWriter writer, String name, int index, Class<?> type) {
    String handles = "java/lang/invoke/MethodHandles";
    writer.field(Modifier.STATIC | Modifier.FINAL, "constant" + index, type.descriptorString());
    writer.member(ClassWriter.INVOKESTATIC, handles, "lookup", "()" + LOOKUP);
    writer.string("_").type(ClassWriter.LDC_W, Object.class);
    String descriptor = "(" + LOOKUP + "Ljava/lang/String;Ljava/lang/Class;)" + OBJECT;
    writeElement(writer.member(ClassWriter.INVOKESTATIC, handles, "classData", descriptor), index, type);
    writer.member(ClassWriter.PUTSTATIC, name, "constant" + index, type.descriptorString());
  }

  /** Replaces the array on the stack by one of its elements, unboxed. */
  private static void writeElement(ClassWriter writer, int index, Class<?> type) {
    writer.type(ClassWriter.CHECKCAST, Object[].class).op(ClassWriter.BIPUSH).op(index).op(ClassWriter.AALOAD);
    writer.type(ClassWriter.CHECKCAST, boxOf(type));
    if (type.isPrimitive()) {
      String box = ClassWriter.nameOf(boxOf(type));
      writer.member(ClassWriter.INVOKEVIRTUAL, box, type + "Value", "()" + type.descriptorString());
    }
  }

  private static void writeCall(ClassWriter writer, Target target) {
    int opcode = target.isStatic() ? ClassWriter.INVOKESTATIC : ClassWriter.INVOKEVIRTUAL;
    writer.member(
        target.isConstructor() ? ClassWriter.INVOKESPECIAL : opcode,
        ClassWriter.nameOf(target.holder()),
        target.name(),
        target.callType().toMethodDescriptorString());
    Class<?> result = target.type().returnType();
    if (result == void.class) {
      writer.op(ClassWriter.ACONST_NULL);
    } else if (result.isPrimitive()) {
      // A narrow result is boxed as an int, which shows any stray bits in it.
      Class<?> wide = result == long.class || result == float.class || result == double.class ? result : int.class;
      String descriptor = MethodType.methodType(boxOf(wide), wide).toMethodDescriptorString();
      writer.member(ClassWriter.INVOKESTATIC, ClassWriter.nameOf(boxOf(wide)), "valueOf", descriptor);
    }
  }

  private static Class<?> boxOf(Class<?> type) {
    return MethodType.methodType(type).wrap().returnType();
  }
}
