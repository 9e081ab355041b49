! Steers a jointed arm to a point by Newton's method, with the value and the Jacobian from arm.o.
program steer
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    type(c_ptr) function arm_open(options) bind(c)
      import
      type(c_ptr), value :: options
    end function

    integer(c_int) function arm_reach(model, angles, tip, jacobian) bind(c)
      import
      type(c_ptr), value :: model
      real(c_double), intent(in) :: angles(3)
      real(c_double), intent(out) :: tip(2), jacobian(2, 3)
    end function

    subroutine arm_close(model) bind(c)
      import
      type(c_ptr), value :: model
    end subroutine
  end interface

  real(c_double), parameter :: goal(2) = [1.2d0, 1.0d0]
  real(c_double) :: angles(3) = [0.2d0, 0.6d0, 0.6d0], tip(2), jacobian(2, 3)
  type(c_ptr) :: model
  integer :: step

  model = arm_open(c_null_ptr)
  if (.not. c_associated(model)) error stop 'cannot open the model'

  ! With a right Jacobian the correct digits double at each step, so six steps are ample.
  do step = 1, 6
    if (arm_reach(model, angles, tip, jacobian) /= 0) error stop 'the call failed'
    print '(a, i0, a, 2f16.12)', 'step ', step, ': the tip is at', tip
    angles = angles + matmul(solve(matmul(jacobian, transpose(jacobian)), goal - tip), jacobian)
  end do
  print '(a, 2(/, 3f10.5))', 'The Jacobian there is', transpose(jacobian)

  call arm_close(model)
  if (.not. norm2(goal - tip) < 1d-12) error stop 'the arm missed the goal'

contains

  pure function solve(a, b) result(x)
    real(c_double), intent(in) :: a(2, 2), b(2)
    real(c_double) :: x(2)
    x = [a(2, 2) * b(1) - a(1, 2) * b(2), a(1, 1) * b(2) - a(2, 1) * b(1)]
    x = x / (a(1, 1) * a(2, 2) - a(1, 2) * a(2, 1))
  end function

end program
