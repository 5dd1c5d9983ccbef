import static support.Assembly.*;
import static support.Checks.*;

import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.invoke.CallSite;
import java.lang.invoke.ConstantCallSite;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.ConstantDynamic;
import jdk.internal.org.objectweb.asm.Handle;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Type;

/**
 * Valid bytecode that javac never emits runs cold and hot: jsr, irreducible loops, wide, dynamic constants.
 */
public class Main {
  static final String SELF = "Odd";
  static int bootstraps;

  static class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  public static long constant(MethodHandles.Lookup lookup, String name, Class<?> type, int factor) {
    bootstraps++;
    return (long) name.length() * factor;
  }

  public static CallSite site(
      MethodHandles.Lookup lookup, String name, MethodType type, MethodHandle target) {
    bootstraps++;
    return new ConstantCallSite(target.asType(type));
  }

  /** Builds a class around "static int f(int)" and runs it cold, then hot. */
  static void run(String label, int version, Consumer<MethodVisitor> body) {
    show(label, () -> {
      ClassWriter w =
          new ClassWriter((version & 0xffff) > V1_6 ? ClassWriter.COMPUTE_FRAMES : ClassWriter.COMPUTE_MAXS);
      w.visit(version, ACC_PUBLIC, SELF, null, "java/lang/Object",
          new String[] {"java/util/function/IntUnaryOperator"});
      method(w, ACC_PUBLIC, "<init>", "()V", m -> {
        m.visitVarInsn(ALOAD, 0);
        m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        ops(m, RETURN);
      });
      method(w, ACC_PUBLIC, "applyAsInt", "(I)I", m -> {
        m.visitVarInsn(ILOAD, 1);
        m.visitMethodInsn(INVOKESTATIC, SELF, "f", "(I)I", false);
        ops(m, IRETURN);
      });
      method(w, ACC_STATIC, "f", "(I)I", body);
      IntUnaryOperator f =
          (IntUnaryOperator) new Loader().define(w.toByteArray()).getConstructor().newInstance();
      String cold = f.applyAsInt(0) + " " + f.applyAsInt(7);
      long hot = 0;
      for (int i = 0; i < 100_000; i++) {
        hot = hot * 31 + f.applyAsInt(i & 255);
      }
      return cold + ", hot " + hot + ", large " + f.applyAsInt(1_000_001);
    });
  }

  static void subroutine(MethodVisitor m) {
    Label sub = new Label();
    m.visitJumpInsn(JSR, sub);
    m.visitIincInsn(0, 3);
    m.visitJumpInsn(JSR, sub);
    m.visitVarInsn(ILOAD, 0);
    ops(m, IRETURN);
    m.visitLabel(sub);
    m.visitVarInsn(ASTORE, 1);
    m.visitVarInsn(ILOAD, 0);
    ops(m, ICONST_5, IMUL);
    m.visitVarInsn(ISTORE, 0);
    m.visitVarInsn(RET, 1);
  }

  static void irreducible(MethodVisitor m) {
    Label a = new Label(), b = new Label(), end = new Label();
    ops(m, ICONST_1);
    m.visitVarInsn(ILOAD, 0);
    ops(m, ICONST_1, IAND);
    m.visitJumpInsn(IFEQ, b);
    m.visitLabel(a);
    ops(m, ICONST_3, IMUL);
    m.visitIincInsn(0, -3);
    m.visitLabel(b);
    m.visitVarInsn(ILOAD, 0);
    ops(m, IADD);
    m.visitIincInsn(0, -4);
    m.visitVarInsn(ILOAD, 0);
    m.visitJumpInsn(IFLT, end);
    m.visitJumpInsn(GOTO, a);
    m.visitLabel(end);
    ops(m, IRETURN);
  }

  static void hugeSwitch(MethodVisitor m, int step) {
    Label other = new Label();
    Label[] labels = new Label[3000];
    Arrays.setAll(labels, i -> new Label());
    m.visitVarInsn(ILOAD, 0);
    m.visitLdcInsn(11);
    ops(m, IMUL);
    if (step == 1) {
      m.visitTableSwitchInsn(-5, 2994, other, labels);
    } else {
      m.visitLookupSwitchInsn(other, IntStream.range(-5, 2995).map(i -> i * step).toArray(), labels);
    }
    for (int i = 0; i < labels.length; i++) {
      m.visitLabel(labels[i]);
      m.visitIntInsn(SIPUSH, i * 7);
      ops(m, IRETURN);
    }
    m.visitLabel(other);
    ops(m, ICONST_M1, IRETURN);
  }

  static Handle bootstrap(String name, String rest) {
    return new Handle(H_INVOKESTATIC, "Main", name,
        "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;" + rest, false);
  }

  public static void main(String[] args) {
    for (int version : new int[] {V1_1, V1_2, V1_3, V1_4, V1_5, V1_6}) {
      run("jsr and ret, version " + (version & 0xffff), version, Main::subroutine);
    }
    run("irreducible loop without frames", V1_6, Main::irreducible);
    run("irreducible loop with frames", V11, Main::irreducible);
    run("huge tableswitch", V11, m -> hugeSwitch(m, 1));
    run("huge lookupswitch", V11, m -> hugeSwitch(m, 3));
    run("wide locals", V11, m -> {
      m.visitVarInsn(ILOAD, 0);
      ops(m, DUP, I2D);
      m.visitVarInsn(DSTORE, 255);
      m.visitVarInsn(ISTORE, 700);
      m.visitIincInsn(700, -30_000);
      m.visitVarInsn(DLOAD, 255);
      ops(m, D2I);
      m.visitVarInsn(ILOAD, 700);
      ops(m, IMUL, IRETURN);
    });
    run("stack shuffles", V11, m -> {
      m.visitVarInsn(ILOAD, 0);
      ops(m, ICONST_2, SWAP, DUP_X1, ICONST_5, DUP_X2, DUP2_X1, DUP2_X2, ISUB, IMUL, ISUB, IXOR, ISUB, IMUL,
          ISUB, IADD, IRETURN);
    });
    run("two-slot shuffles", V11, m -> {
      m.visitVarInsn(ILOAD, 0);
      ops(m, DUP, I2L, DUP2_X1, DCONST_1, DUP2_X2, D2L, LSUB, L2D, DADD, D2I, IMUL, DUP_X2, POP, L2I, ISUB,
          IRETURN);
    });
    run("deep operand stack", V11, m -> {
      for (int i = 0; i < 300; i++) {
        m.visitVarInsn(ILOAD, 0);
        m.visitIincInsn(0, 1);
      }
      for (int i = 1; i < 300; i++) {
        ops(m, i % 2 == 0 ? IADD : IXOR);
      }
      ops(m, IRETURN);
    });
    run("goto_w", V11, m -> {
      Label far = new Label();
      m.visitVarInsn(ILOAD, 0);
      m.visitJumpInsn(IFNE, far);
      for (int i = 0; i < 11_000; i++) {
        m.visitIincInsn(0, 1);
        if (i % 5 == 0) {
          ops(m, NOP);
        }
      }
      m.visitLabel(far);
      ops(m, ICONST_2);
      m.visitVarInsn(ILOAD, 0);
      ops(m, ISUB, IRETURN);
    });
    run("dynamic constant", V11, m -> {
      m.visitLdcInsn(new ConstantDynamic("abc", "J", bootstrap("constant", "Ljava/lang/Class;I)J"), 14));
      ops(m, L2I);
      m.visitVarInsn(ILOAD, 0);
      ops(m, IADD, IRETURN);
    });
    say("constant bootstraps", bootstraps);
    Handle reverse = new Handle(H_INVOKESTATIC, "java/lang/Integer", "reverse", "(I)I", false);
    run("custom call site", V11, m -> {
      m.visitVarInsn(ILOAD, 0);
      m.visitInvokeDynamicInsn("call", "(I)I",
          bootstrap("site",
              "Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;)Ljava/lang/invoke/CallSite;"),
          reverse);
      ops(m, IRETURN);
    });
    say("all bootstraps", bootstraps);
    run("method handle constant", V11, m -> {
      m.visitLdcInsn(reverse);
      m.visitVarInsn(ILOAD, 0);
      m.visitMethodInsn(INVOKEVIRTUAL, "java/lang/invoke/MethodHandle", "invokeExact", "(I)I", false);
      ops(m, IRETURN);
    });
    run("method type constant", V11, m -> {
      m.visitLdcInsn(Type.getMethodType("(IJLjava/lang/String;)V"));
      m.visitMethodInsn(INVOKEVIRTUAL, "java/lang/invoke/MethodType", "parameterCount", "()I", false);
      ops(m, IRETURN);
    });
  }
}
