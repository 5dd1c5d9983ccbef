import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** The methods through which lambda forms reach their targets. */
final class HandleCases {
  interface Scaler {
    long scale(int factor);
  }

  static class Base implements Scaler {
    int value = 3;

    static long ofStatic(Object ignored, int factor) {
      return 5L * factor;
    }

    @Override
    public long scale(int factor) {
      return (long) value * factor;
    }

    private long withoutReceiver(int factor) {
      return -factor;
    }

    private long withReceiver(int factor) {
      return value + factor;
    }
  }

  static class Derived extends Base {
    @Override
    public long scale(int factor) {
      return 100 / factor;
    }
  }

  private static final String HANDLE = "java/lang/invoke/MethodHandle";
  private static final MethodType TYPE = MethodType.methodType(long.class, int.class);

  private HandleCases() {}

  static void register() {
    String linkerType = "(Ljava/lang/Object;ILjava/lang/invoke/MemberName;)J";
    Case.of(HANDLE, "linkTo(Static|Special|Virtual|Interface)", HandleCases::link).calledAs(linkerType).sampled(40, 16);
    Case.of(HANDLE, "invokeBasic", in -> Inputs.of(handle(anyKind(in), in), receiver(in), factor(in)))
        .calledAs("(Ljava/lang/Object;I)J")
        .showing(arguments -> Inputs.of(arguments[1], arguments[2]))
        .sampled(40, 16);
    // Of a constant it may say either.
    Case.of("java/lang/invoke/MethodHandleImpl", "isCompileConstant", Inputs::anyArguments).sampled(8, 0);
  }

  private static String anyKind(Inputs in) {
    return in.pick("linkToStatic", "linkToSpecial", "linkToVirtual", "linkToInterface");
  }

  private static Object receiver(Inputs in) {
    return in.pick(new Base(), new Base(), new Derived(), null);
  }

  private static int factor(Inputs in) {
    return in.oneIn(4) ? 0 : in.anyInt();
  }

  private static MethodHandle handle(String linker, Inputs in) throws ReflectiveOperationException {
    MethodHandles.Lookup lookup = MethodHandles.privateLookupIn(Base.class, MethodHandles.lookup());
    return switch (linker) {
      case "linkToStatic" -> lookup.findStatic(Base.class, "ofStatic", TYPE.insertParameterTypes(0, Object.class));
      case "linkToSpecial" -> lookup.findVirtual(Base.class, in.pick("withoutReceiver", "withReceiver"), TYPE);
      case "linkToVirtual" -> lookup.findVirtual(Base.class, "scale", TYPE);
      default -> lookup.findVirtual(Scaler.class, "scale", TYPE);
    };
  }

  private static Object[] link(Inputs in) throws ReflectiveOperationException {
    Object member = Internals.call(MethodHandle.class, handle(in.target.name(), in), "internalMemberName");
    return Inputs.of(receiver(in), factor(in), member);
  }
}
